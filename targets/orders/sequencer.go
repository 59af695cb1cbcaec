package orders

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/targets"
)

const (
	// gapLimit is short because a waiting change holds up its queue, and
	// reconciling costs one read.
	gapLimit = 300 * time.Millisecond
	// gapPoll is how soon a waiting change sees what another instance has applied.
	gapPoll = 20 * time.Millisecond
	// mostWaiting is above any number of queues: each has one change at a time.
	mostWaiting = 1024
)

// changeStore is the database that all instances of the consumer share.
type changeStore interface {
	// next is the version after the last of the order's that was applied.
	next(ctx context.Context, no string) (uint64, error)
	// apply does nothing if the version was applied before.
	apply(ctx context.Context, c change) error
	// reconcile applies a version as the producer stored it, and records that.
	reconcile(ctx context.Context, no string, version uint64) error
}

// sequencer applies each order's changes by version, whichever queues and
// instances they come through. It remembers an order only while one of its
// changes is being taken; the store says what is next.
type sequencer struct {
	store changeStore
	limit time.Duration

	mu    sync.Mutex
	lines map[string]*line
}

// line is the changes of one order that are being taken.
type line struct {
	takers int // under the sequencer's lock

	mu      sync.Mutex
	opened  time.Time
	buffer  targets.OrderingBuffer
	changes map[targets.Event]change
}

func newSequencer(store changeStore, limit time.Duration) *sequencer {
	return &sequencer{store: store, limit: limit, lines: map[string]*line{}}
}

// take returns nil only once the store has c's version.
func (q *sequencer) take(ctx context.Context, c change) error {
	l := q.enter(c.No)
	defer q.leave(c.No, l)
	for {
		if waits, err := l.offer(ctx, q.store, c); !waits || err != nil {
			return err
		}
		if err := pause.For(ctx, gapPoll); err != nil {
			return err
		}
	}
}

func (q *sequencer) enter(no string) *line {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[no]
	if l == nil {
		limits := targets.Limits{PerGroup: mostWaiting, Total: mostWaiting, Remember: mostWaiting, Wait: int64(q.limit)}
		l = &line{opened: time.Now(), buffer: targets.NewOrderingBuffer(limits), changes: map[targets.Event]change{}}
		q.lines[no] = l
	}
	l.takers++
	return l
}

func (q *sequencer) leave(no string, l *line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.takers--; l.takers == 0 {
		delete(q.lines, no)
	}
}

// offer applies what is ready, and reports whether c still waits.
func (l *line) offer(ctx context.Context, store changeStore, c change) (waits bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	event := targets.Event{Group: c.No, Version: c.Version, Digest: uint64(crc32.ChecksumIEEE([]byte(c.Status)))}
	l.changes[event] = c
	apply := func(e targets.Event) error { return store.apply(ctx, l.changes[e]) }

	next, err := store.next(ctx, c.No)
	if err == nil {
		err = l.buffer.Advance(c.No, next, apply)
	}
	if err != nil {
		return false, err
	}
	now := int64(time.Since(l.opened))
	switch outcome, err := l.buffer.Offer(event, now, apply); {
	case outcome == targets.Conflict:
		return false, fmt.Errorf("%w: version %d of %s came with two contents", errNotAChange, c.Version, c.No)
	case err != nil, outcome != targets.Buffered && outcome != targets.Full:
		return false, err
	}
	for _, gap := range l.buffer.Overdue(now) {
		err = store.reconcile(ctx, gap.Group, gap.Missing)
	}
	return true, err
}
