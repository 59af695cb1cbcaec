package sim

import (
	"strconv"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/targets"
)

const (
	sendTimeout  = 3 * time.Second
	sendAttempts = 3
)

// order is one business operation: its message, its transaction and its rows.
type order struct {
	message
	holds
	rows
	step *Step

	instance, life int // who runs it
	attempt        int // of the half's send; 0 once one is acknowledged
	halves         int
	half           *halfCopy        // the one that the producer will end
	heardOf        bool             // the process has it in memory,
	remembered     targets.Decision // with this result
	checked        bool             // a check-back has reached the service
}

// place starts an order. The customer waits for a service that is down.
func (w *world) place(step *Step) {
	o := &order{
		message:  message{topic: OrdersTopic, id: step.ID, plan: step.Plan},
		step:     step,
		instance: len(w.placed) % w.script.Instances,
	}
	w.orders[o.id] = o
	w.placed = append(w.placed, o)
	invoke := o.event(history.Invoke, "")
	if o.plan != 0 {
		invoke.Plan = o.plan.String()
	}
	w.emit(invoke)
	w.once(noService, func() {
		o.life, o.heardOf = w.process.life, true
		if w.service.Mistake != SendBeforeCommit && w.service.Mistake != SendAfterCommit {
			w.sendHalf(o, 1)
			return
		}
		if w.service.Mistake == SendBeforeCommit {
			w.sendPlain(o)
		}
		w.begin(o)
	})
}

// proceed continues an order after a delay, unless its process has died.
func (w *world) proceed(o *order, delay time.Duration, blocked trouble, next func()) {
	w.resume(o.life, delay, blocked, func(alive bool) {
		if alive {
			next()
		}
	})
}

func (w *world) sendHalf(o *order, attempt int) {
	o.attempt = attempt
	w.proceed(o, sendTimeout, 0, func() {
		switch {
		case o.attempt != attempt:
		case attempt < sendAttempts:
			w.sendHalf(o, attempt+1)
		default:
			o.attempt, o.remembered = 0, targets.Rollback
			w.note(o.id, "the send timed out for the last time; no transaction is run")
		}
	})
	if w.during(framesLost) {
		return
	}
	w.register(true)
	born := w.now
	w.after(w.hop(), func() {
		w.once(brokerPaused, func() { w.storeHalf(o, attempt, born) })
	})
}

func (w *world) storeHalf(o *order, attempt int, born history.Time) {
	if w.during(framesLost) {
		return
	}
	o.halves++
	c := w.appendCopy(&half{order: o, name: strconv.Itoa(o.halves), born: born}, 0)
	w.emit(c.event(history.Half))
	if w.fires(&o.message, faults.DropHalfReply) {
		return
	}
	w.proceed(o, w.hop(), 0, func() {
		if o.attempt == attempt {
			o.attempt, o.half = 0, c
			w.begin(o)
		}
	})
}

// sendPlain stands in for the half in the designs that use none.
func (w *world) sendPlain(o *order) {
	if !w.during(noBroker) {
		w.emit(o.event(history.Send, ""))
		w.publishOrder(o)
	}
}

// statement runs one of the order's statements, which the fault may hold back.
func (w *world) statement(o *order, delay time.Duration, fault faults.Plan, run func()) {
	w.proceed(o, delay+w.hop(), 0, func() {
		w.hold(o, fault, &o.sql, func() {
			w.once(mysqlStalled, func() {
				if o.life == w.process.life {
					run()
				}
			})
		})
	})
}

// begin writes the log record, and then does the business work.
func (w *world) begin(o *order) {
	w.statement(o, o.step.Begin, faults.HoldBegin, func() {
		if !w.open(o) {
			w.finish(o, targets.Rollback)
			return
		}
		if o.step.Abort {
			w.proceed(o, o.step.Work+w.hop(), mysqlStalled, func() {
				w.rollBack(o)
				w.finish(o, targets.Rollback)
			})
			return
		}
		if w.service.Mistake == CommitFirst {
			w.sendEnd(o.half, targets.Commit)
		}
		w.statement(o, o.step.Work, faults.HoldCommit, func() { w.finish(o, w.tryCommit(o)) })
	})
}

// tryCommit returns the producer's decision. An error from COMMIT does not say
// whether it took effect.
func (w *world) tryCommit(o *order) targets.Decision {
	onError := targets.Unknown
	if w.service.Mistake == CommitErrorIsRollback {
		onError = targets.Rollback
	}
	if o.tx != open || w.fires(&o.message, faults.FailCommit) {
		w.rollBack(o)
		return onError
	}
	w.commit(o)
	if w.fires(&o.message, faults.LoseCommitReply) {
		return onError
	}
	return targets.Commit
}

func (w *world) finish(o *order, d targets.Decision) {
	w.proceed(o, w.hop(), 0, func() {
		o.remembered = d
		switch {
		case w.service.Mistake == SendAfterCommit && d == targets.Commit:
			w.sendPlain(o)
		case w.service.Mistake != CommitFirst && o.half != nil:
			w.sendEnd(o.half, d)
		}
	})
}
