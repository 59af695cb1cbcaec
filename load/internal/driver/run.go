package driver

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/checkback/checkback/internal/pause"
)

// lateAfter is how far behind its plan an operation may start.
const lateAfter = 500 * time.Millisecond

// Load is Count operations, started at Rate a second from Start.
type Load struct {
	Start time.Time
	Rate  float64
	Count int
	// Begin describes operation i. It is called in order, from one goroutine, before
	// the operation's first request; after a stall, that is later than planned.
	Begin func(i int, planned time.Time) Operation
	// Replied is called, from any goroutine, when a step ends: always for the
	// first, and for each later one that is taken. A failed step is the last.
	Replied func(id string, step int, err error)
}

// planned is when operation i should start.
func (l Load) planned(i int) time.Time {
	return l.Start.Add(time.Duration(float64(i) / l.Rate * float64(time.Second)))
}

// Stats says how well a load kept to its plan.
type Stats struct {
	Begun  int // less than the load's Count if it was interrupted
	Failed int // operations that ended with an error, the Overdue among them
	// Overdue operations were given up, as a stalled service held every worker.
	Overdue int
	// Late operations started over half a second late through no fault of the
	// service, the worst by WorstLate.
	Late      int
	WorstLate time.Duration
}

// Behind says that the harness itself could not keep up, or returns "". A
// stalled service does not count.
func (s Stats) Behind() string {
	if s.Late*100 <= s.Begun {
		return ""
	}
	return fmt.Sprintf("the harness could not keep up: %d of %d operations started over %v late, by up to %v; lower the rate or free some CPU",
		s.Late, s.Begun, lateAfter, s.WorstLate.Round(time.Millisecond))
}

// lateness tells the harness's own delay from what a stalled service caused.
type lateness struct {
	excused time.Duration // left over from the last stall; it shrinks as the pacer catches up
}

// own returns the harness's part of an operation's delay.
func (l *lateness) own(late time.Duration) time.Duration {
	l.excused = max(0, min(l.excused, late))
	return late - l.excused
}

// Run performs the load, and returns once every operation has ended. When ctx
// ends, no more begin, and those under way end with an error.
func (d *Driver) Run(ctx context.Context, load Load) Stats {
	r := &run{driver: d, replied: load.Replied, ready: make(chan *operation)}
	var stats Stats
	var behind lateness
	for i := range load.Count {
		planned := load.planned(i)
		if pause.For(ctx, time.Until(planned)) != nil {
			break
		}
		op := d.newOperation(i, load.Begin(i, planned))
		stats.Begun++
		if own := behind.own(time.Since(planned)); own > lateAfter {
			stats.Late++
			stats.WorstLate = max(stats.WorstLate, own)
		}
		r.open.Add(1)
		// The pacer itself waits for a worker, so a stall queues nothing.
		if r.next(ctx, op) && r.submit(ctx, op, planned) {
			behind.excused = time.Since(planned)
		}
	}
	r.open.Wait()
	close(r.ready)
	stats.Failed, stats.Overdue = int(r.failed.Load()), int(r.overdue.Load())
	return stats
}

// run is a pool of workers that grows on demand. A worker is busy only during a
// request, never during a pause.
type run struct {
	driver  *Driver
	replied func(id string, step int, err error)
	ready   chan *operation
	open    sync.WaitGroup

	workers, failed, overdue atomic.Int64
}

// next reports whether op has a step to send at once. If not, op has ended, or
// will be submitted after its pause.
func (r *run) next(ctx context.Context, op *operation) bool {
	switch {
	case !op.advance():
		r.finish(op, nil)
	case op.pause <= 0:
		return true
	default:
		go func() {
			if pause.For(ctx, op.pause) == nil {
				r.submit(ctx, op, time.Now())
			} else {
				r.finish(op, errInterrupted)
			}
		}()
	}
	return false
}

// submit hands op to a worker, and reports whether all were busy.
func (r *run) submit(ctx context.Context, op *operation, due time.Time) (waited bool) {
	select {
	case r.ready <- op:
		return false
	default:
	}
	if r.workers.Add(1) <= int64(r.driver.inFlight) {
		go r.work(ctx, op)
		return false
	}
	select {
	case r.ready <- op:
	case <-ctx.Done():
		r.finish(op, errInterrupted)
	case <-time.After(time.Until(due.Add(r.driver.timeout))):
		r.overdue.Add(1)
		r.finish(op, fmt.Errorf("not sent within %v, as %d earlier requests had no reply", r.driver.timeout, r.driver.inFlight))
	}
	return true
}

func (r *run) work(ctx context.Context, first *operation) {
	r.perform(ctx, first)
	for op := range r.ready {
		r.perform(ctx, op)
	}
}

// perform sends op's steps up to its next pause.
func (r *run) perform(ctx context.Context, op *operation) {
	for more := true; more; more = r.next(ctx, op) {
		if err := op.send(ctx); err != nil {
			r.finish(op, err)
			return
		}
		r.replied(op.ID, op.step, nil)
	}
}

func (r *run) finish(op *operation, err error) {
	if err != nil {
		r.failed.Add(1)
		r.replied(op.ID, op.step, err)
	}
	r.open.Done()
}
