package txlog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/checkback/checkback/targets"
)

const (
	maxBatch = 512
	// batchTimeout is how long a connection may hang before it is replaced.
	batchTimeout = 2 * time.Second
	// warnEvery spaces the warnings about a failing database.
	warnEvery = 10 * time.Second
)

var errClosed = errors.New("txlog: the log is closed")

// records maps keys to their records. A missing key has NoRecord.
type records map[string]targets.Record

// lookup serves a batch of distinct keys.
type lookup func(ctx context.Context, conn *sql.Conn, keys []string) (records, error)

type question struct {
	key    string
	answer chan answer // has room for the answer, so the asker may leave
}

type answer struct {
	record targets.Record
	err    error
}

// batcher runs one lookup at a time, on a connection of its own, for all the
// keys that were asked for during the previous one. A lone key waits for nothing.
type batcher struct {
	db        *sql.DB
	lookup    lookup
	questions chan question
	stop      context.CancelFunc
	stopped   chan struct{}

	// Only the serving goroutine touches these.
	conn   *sql.Conn
	warned time.Time
}

func startBatcher(ctx context.Context, db *sql.DB, lookup lookup) (*batcher, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("txlog: reserving a connection: %w", err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	b := &batcher{db: db, lookup: lookup, conn: conn, questions: make(chan question), stop: stop, stopped: make(chan struct{})}
	go b.serve(ctx)
	return b, nil
}

func (b *batcher) close() {
	b.stop()
	<-b.stopped
}

func (b *batcher) ask(ctx context.Context, key string) (targets.Record, error) {
	if _, err := keyTime(key); err != nil {
		return targets.NoRecord, err
	}
	q := question{key, make(chan answer, 1)}
	select {
	case b.questions <- q:
	case <-b.stopped:
		return targets.NoRecord, errClosed
	case <-ctx.Done():
		return targets.NoRecord, ctx.Err()
	}
	select {
	case a := <-q.answer:
		return a.record, a.err
	case <-ctx.Done():
		return targets.NoRecord, ctx.Err()
	}
}

func (b *batcher) serve(ctx context.Context) {
	defer close(b.stopped)
	for {
		select {
		case first := <-b.questions:
			b.answer(ctx, b.gather(first))
		case <-ctx.Done():
			if b.conn != nil {
				_ = b.conn.Close()
			}
			return
		}
	}
}

func (b *batcher) gather(first question) []question {
	batch := []question{first}
	for len(batch) < maxBatch {
		select {
		case q := <-b.questions:
			batch = append(batch, q)
		default:
			return batch
		}
	}
	return batch
}

func (b *batcher) answer(ctx context.Context, batch []question) {
	keys := make([]string, len(batch))
	for i, q := range batch {
		keys[i] = q.key
	}
	slices.Sort(keys) // processes that fence the same keys then lock in one order
	keys = slices.Compact(keys)

	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	found, err := b.try(ctx, keys)
	if errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn) || isMySQL(err, idleTooLong) {
		found, err = b.try(ctx, keys) // the connection died while it was idle
	}
	if err != nil && !errors.Is(err, context.Canceled) && time.Since(b.warned) > warnEvery {
		b.warned = time.Now()
		slog.Warn("txlog: a lookup failed; its check-backs are answered unknown", "error", err)
	}
	for _, q := range batch {
		q.answer <- answer{found[q.key], err}
	}
}

// try runs the lookup, and after any error discards the connection: it may be
// dead, lead to a former primary, or be left inside a dirty read.
func (b *batcher) try(ctx context.Context, keys []string) (found records, err error) {
	if b.conn == nil {
		if b.conn, err = b.db.Conn(ctx); err != nil {
			return nil, err
		}
	}
	defer func() {
		if cause := recover(); cause != nil {
			found, err = nil, fmt.Errorf("txlog: panic in the database driver: %v", cause)
		}
		if err != nil {
			_ = b.conn.Raw(func(any) error { return driver.ErrBadConn })
			b.conn = nil
		}
	}()
	return b.lookup(ctx, b.conn, keys)
}
