package sim

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/targets"
)

const (
	queryTimeout = 2 * time.Second
	// maxQueries stands in for a check-back's deadline, since no time passes
	// while a policy runs. It ends a policy that polls.
	maxQueries = 64
)

var errQuery = errors.New("simulated database error")

// answerCheck runs the policy on the given instance.
func (w *world) answerCheck(c *halfCopy, instance int) {
	life := w.process.life
	w.resume(life, w.hop(), 0, func(alive bool) {
		if !alive {
			return
		}
		ctx, cancel := context.WithCancel(context.Background())
		e := &evidence{w: w, order: c.order, instance: instance, first: !c.order.checked, cancel: cancel}
		c.order.checked = true
		d := w.service.Policy(ctx, e, targets.Check{ID: c.order.id + w.service.KeySuffix, N: c.checks, Age: w.now.Sub(c.born)})
		e.close()
		took := w.hop()
		if e.stalled {
			took += queryTimeout
		}
		w.resume(life, took, 0, func(alive bool) {
			if alive {
				w.sendAnswer(c, d)
			}
		})
	})
}

// evidence is the targets.Evidence of one check-back. A policy may query it
// from several goroutines; it fails once the policy has returned.
type evidence struct {
	w        *world
	order    *order
	instance int
	first    bool // no earlier check-back for the order reached the service
	cancel   context.CancelFunc

	mu      sync.Mutex
	queries int
	stalled bool
	closed  bool
}

func (e *evidence) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	e.cancel()
}

// find returns a blank order for an id that nobody placed.
func (e *evidence) find(key string) *order {
	if id, ok := strings.CutSuffix(key, e.w.service.KeySuffix); ok && e.w.orders[id] != nil {
		return e.w.orders[id]
	}
	return &order{}
}

// query runs one statement, which returns its line of the log.
func (e *evidence) query(ctx context.Context, key string, run func(*order) string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || e.queries >= maxQueries {
		e.cancel()
		return context.Canceled
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	w, o := e.w, e.order
	e.queries++
	if e.first && o.plan.Has(faults.FailCheckQuery) && e.queries > o.step.FailAfter {
		w.fires(&o.message, faults.FailCheckQuery)
	} else if !w.during(noMySQL) {
		w.note(o.id, run(e.find(key)))
		if e.first && e.queries == o.step.ReleaseAfter {
			letGo(&o.sql)
		}
		return nil
	}
	w.note(o.id, "the policy's query fails")
	if e.stalled = w.during(mysqlStalled); e.stalled {
		return context.DeadlineExceeded
	}
	return errQuery
}

func (e *evidence) Read(ctx context.Context, id string) (r targets.Record, err error) {
	err = e.query(ctx, id, func(o *order) string {
		r = o.record
		return "the policy reads the log: " + r.String()
	})
	return r, err
}

func (e *evidence) ReadReplica(ctx context.Context, id string) (r targets.Record, err error) {
	err = e.query(ctx, id, func(o *order) string {
		r = o.replica
		return "the policy reads the replica: " + r.String()
	})
	return r, err
}

func (e *evidence) Fence(ctx context.Context, id string) (r targets.Record, err error) {
	err = e.query(ctx, id, func(o *order) string {
		before := o.record
		switch r = e.w.fence(o); r {
		case targets.NoRecord:
			return "the policy cannot fence: an open transaction holds the key"
		case before:
			return "the policy cannot fence: the record is already " + r.String()
		default:
			return "the policy fences; log: no record → fenced"
		}
	})
	return r, err
}

func (e *evidence) OrderExists(ctx context.Context, id string) (exists bool, err error) {
	err = e.query(ctx, id, func(o *order) string {
		if exists = o.exists; exists {
			return "the policy finds the order's row"
		}
		return "the policy finds no row for the order"
	})
	return exists, err
}

func (e *evidence) Remembered(id string) (targets.Decision, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return targets.Unknown, false
	}
	o := e.find(id)
	if !o.heardOf || o.instance != e.instance || o.life != e.w.process.life {
		e.w.note(e.order.id, "the policy's process has not heard of the order")
		return targets.Unknown, false
	}
	e.w.note(e.order.id, "the policy's process remembers: "+o.remembered.String())
	return o.remembered, true
}
