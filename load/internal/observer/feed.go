package observer

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/internal/remoting"
)

const (
	longPoll     = 5 * time.Second
	retryPause   = 200 * time.Millisecond
	catchUpLimit = time.Minute
)

// feed reads one queue in order, each message once. A live feed reads messages
// as they come, because their time matters; the others read when asked.
type feed struct {
	broker *remoting.Client
	queue  remoting.Queue
	live   bool
	// each reports whether consumers must acknowledge the message for the run to settle.
	each func(broker string, m *remoting.Message) (owed bool)
	next atomic.Int64
	// owed counts those messages, and owedEnd is the offset after the last.
	owed, owedEnd atomic.Int64
}

// read gives the next messages to each, and reports whether there were any.
func (f *feed) read(ctx context.Context, wait time.Duration) (bool, error) {
	messages, _, err := f.broker.Pull(ctx, f.queue, f.next.Load(), wait)
	for i := range messages {
		// The broker's word on where to go on is not taken: while it recovers from
		// a crash, it points back. And a message skipped here would seem lost.
		if m := &messages[i]; m.QueueOffset == f.next.Load() {
			if f.each(f.broker.Addr(), m) {
				f.owed.Add(1)
				f.owedEnd.Store(m.QueueOffset + 1)
			}
			f.next.Add(1)
		} else {
			return false, fmt.Errorf("the broker gave offset %d in place of %d", m.QueueOffset, f.next.Load())
		}
	}
	return len(messages) > 0, err
}

func (f *feed) follow(ctx context.Context) {
	for ctx.Err() == nil {
		// Errors pass: the broker is down, or has not yet made its discard topic.
		// One that stays keeps catchUp from succeeding.
		began := time.Now()
		if more, _ := f.read(ctx, longPoll); !more {
			_ = pause.For(ctx, retryPause-time.Since(began))
		}
	}
}

func (f *feed) catchUp(ctx context.Context) error {
	end, err := f.broker.MaxOffset(ctx, f.queue)
	for moved := time.Now(); err == nil && f.next.Load() < end; {
		at := f.next.Load()
		if !f.live {
			_, err = f.read(ctx, 0)
		}
		if err == nil && f.next.Load() == at {
			err = pause.For(ctx, 5*time.Millisecond)
		}
		if f.next.Load() > at {
			moved = time.Now()
		} else if time.Since(moved) > catchUpLimit {
			err = fmt.Errorf("queue %d cannot be read past offset %d of %d", f.queue.ID, at, end)
		}
	}
	return err
}
