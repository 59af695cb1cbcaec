// Package binlog reports what MySQL really committed, from its row binlog.
//
// It reports changes to rows, not DDL: TRUNCATE and DROP remove rows without a
// Change. It cannot know of a session that has turned sql_log_bin off, nor of
// the rows that a foreign key cascades to, which MySQL does not log.
package binlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// retryPause is the wait between attempts to reach a server that is down.
const retryPause = 100 * time.Millisecond

// Config says what to follow.
type Config struct {
	// DSN, in go-sql-driver's form, names the database, and a user with the
	// REPLICATION SLAVE and REPLICATION CLIENT privileges.
	DSN string
	// Tables to follow, in any letter case; they need not exist yet. If empty,
	// all of the database's are followed.
	Tables []string
	// Each gets every committed transaction that changed a followed table,
	// once, in the binlog's order, from one goroutine. It may keep what it
	// gets, and must not call the Reader.
	Each func(Transaction)
}

// Transaction is what one commit did to the followed tables.
type Transaction struct {
	// Committed is when the server wrote the commit to its binlog, by its own
	// clock, in microseconds. That is no later than the commit became visible.
	Committed time.Time
	Changes   []Change
}

// Change is the change of one row. Before is empty for an Insert, and After
// for a Delete.
type Change struct {
	// Table is spelled as in Config.Tables, or else as the server has it.
	Table         string
	Op            Op
	Before, After Row
}

// Op is a kind of change.
type Op string

// The kinds of change.
const (
	Insert Op = "insert"
	Update Op = "update"
	Delete Op = "delete"
)

// Reader follows a binlog. When it loses the server it reconnects, and goes on
// after the last whole transaction. Its methods may be called concurrently.
type Reader struct {
	server  *server
	stop    context.CancelCauseFunc
	stopped chan struct{}

	mu       sync.Mutex
	at       position      // all before it has been given to Each
	advanced chan struct{} // closed when at moves; nil unless someone waits
	trouble  error         // why the last connection ended, until at moves
	failure  error         // why the reader stopped for good
}

var errClosed = errors.New("the reader is closed")

// Follow checks the server's binlog settings and starts to read at the current
// end. The context bounds only that start: the reader runs until Close.
func Follow(ctx context.Context, config Config) (*Reader, error) {
	r, err := follow(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("follow MySQL's binlog: %w", err)
	}
	return r, nil
}

func follow(ctx context.Context, config Config) (_ *Reader, err error) {
	if config.Each == nil {
		return nil, errors.New("Config.Each is nil")
	}
	server, err := openServer(config.DSN)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			server.close()
		}
	}()
	scope, err := server.inspect(ctx, config.Tables)
	if err != nil {
		return nil, err
	}
	start, err := server.end(ctx)
	if err != nil {
		return nil, err
	}
	first, err := server.dump(ctx, start, scope)
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	r := &Reader{server: server, stop: stop, stopped: make(chan struct{}), at: start}
	go r.run(running, first, newAssembler(scope, start, config.Each))
	return r, nil
}

func (r *Reader) run(ctx context.Context, stream *stream, a *assembler) {
	defer close(r.stopped)
	var err error
	for {
		if err == nil {
			err = r.read(ctx, stream, a)
		}
		if isFinal(err) {
			r.stop(fmt.Errorf("after %s: %w", a.at, err))
		}
		r.mu.Lock()
		r.trouble = err
		r.mu.Unlock()
		if !pause(ctx) {
			r.failure = context.Cause(ctx)
			return
		}
		a.abandon()
		stream, err = r.server.dump(ctx, a.at, a.scope)
	}
}

// read takes events until the stream fails.
func (r *Reader) read(ctx context.Context, stream *stream, a *assembler) error {
	defer stream.close()
	defer context.AfterFunc(ctx, stream.interrupt)()
	for ctx.Err() == nil {
		event, err := stream.next()
		if err != nil {
			return err
		}
		before := a.at
		if err := a.take(event); err != nil {
			return finalError{err}
		}
		if a.at != before {
			r.advance(a.at)
		}
	}
	return ctx.Err()
}

func (r *Reader) advance(to position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.at, r.trouble = to, nil
	if r.advanced != nil {
		close(r.advanced)
		r.advanced = nil
	}
}

// progress returns the position, a channel that is closed when it moves, and
// what last kept it from moving.
func (r *Reader) progress() (at position, advanced <-chan struct{}, trouble error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.advanced == nil {
		r.advanced = make(chan struct{})
	}
	return r.at, r.advanced, r.trouble
}

// CatchUp returns nil only once everything committed before the call has been
// given to Each. It waits for a server that is down until ctx ends. Once the
// reader has met something that it cannot read, it always fails.
func (r *Reader) CatchUp(ctx context.Context) error {
	if err := r.catchUp(ctx); err != nil {
		return fmt.Errorf("read MySQL's binlog to its end: %w", err)
	}
	return nil
}

func (r *Reader) catchUp(ctx context.Context) error {
	before, _, _ := r.progress()
	end, err := r.awaitEnd(ctx)
	if err != nil {
		return err
	}
	if end.before(before) {
		return fmt.Errorf("it ends at %s, but was already read to %s: it was reset, or the server lost commits", end, before)
	}
	for {
		at, advanced, trouble := r.progress()
		if !at.before(end) {
			return nil
		}
		select {
		case <-advanced:
		case <-r.stopped:
			return r.failure
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("at %s of %s: %w", at, end, ctx.Err()), trouble)
		}
	}
}

// awaitEnd asks where the binlog ends until the server answers.
func (r *Reader) awaitEnd(ctx context.Context) (position, error) {
	var trouble error
	for {
		select {
		case <-r.stopped:
			return position{}, r.failure
		default:
		}
		end, err := r.server.end(ctx)
		if err == nil || isFinal(err) {
			return end, err
		}
		if ctx.Err() == nil {
			trouble = err
		}
		if !pause(ctx) {
			return position{}, errors.Join(ctx.Err(), trouble)
		}
	}
}

// Close stops the reader. Each is not called after it returns.
func (r *Reader) Close() {
	r.stop(errClosed)
	<-r.stopped
	r.server.close()
}

// pause waits before another attempt, and reports whether to make it.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryPause):
		return true
	}
}

// finalError is one that reconnecting will not cure.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func isFinal(err error) bool { return errors.As(err, new(finalError)) }
