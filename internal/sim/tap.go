package sim

import (
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/targets"
)

// patience is how long a check-back may go unanswered before it has had its chance.
const patience = time.Second

// message is a business message and the faults that it is to meet.
type message struct {
	topic, id string
	plan      faults.Plan
	fired     faults.Plan
	applied   bool // the consumer's inbox has it

	// Ordered messages only.
	entity, group, digest string
	version               uint64
}

func (m *message) event(kind history.Kind, consumer string) history.Event {
	return history.Event{
		Kind: kind, Topic: m.topic, ID: m.id, Consumer: consumer,
		Entity: m.entity, Group: m.group, Version: m.version, Digest: m.digest,
	}
}

// fires reports whether the fault is in m's plan and has yet to fire, and if so records it.
func (w *world) fires(m *message, fault faults.Plan) bool {
	if !(m.plan &^ m.fired).Has(fault) {
		return false
	}
	m.fired |= fault
	w.emit(history.Event{Kind: history.Hit, Topic: m.topic, ID: m.id, Name: fault.String()})
	return true
}

// holds is what the taps keep back for one order.
type holds struct {
	chances int    // how many check-backs have had theirs
	sql     func() // waits for a check-back to have its chance
	end     func() // likewise
	answer  func() // waits for the next check-back
}

// hold keeps f in slot until the next check-back has had its chance, if the fault fires.
func (w *world) hold(o *order, fault faults.Plan, slot *func(), f func()) {
	switch {
	case !w.fires(&o.message, fault):
		f()
	case o.halves == 0:
		w.after(patience, f)
	default:
		*slot = f
	}
}

// letGo runs what the slot holds, and reports whether it held anything.
func letGo(slot *func()) bool {
	f := *slot
	if f == nil {
		return false
	}
	*slot = nil
	f()
	return true
}

func (w *world) giveChance(o *order) bool {
	o.chances++
	end := letGo(&o.end)
	return letGo(&o.sql) || end
}

// release lets go of all that waits for a check-back that will not come.
func (w *world) release(o *order) bool {
	answer := letGo(&o.answer)
	return w.giveChance(o) || answer
}

// releaseHolds is for when nothing else can happen. It reports whether anything was held.
func (w *world) releaseHolds() bool {
	held := false
	for _, o := range w.placed {
		held = w.release(o) || held
	}
	return held
}

// sendEnd carries the producer's own decision.
func (w *world) sendEnd(c *halfCopy, d targets.Decision) {
	o, e, sent := c.order, c.event(history.End), w.now
	e.Decision = onWire(d)
	if e.Dropped = w.fires(&o.message, faults.DropEnd); e.Dropped {
		w.emit(e)
		return
	}
	w.hold(o, faults.DelayEnd, &o.end, func() {
		e.Delay = w.now.Sub(sent)
		w.forward(c, e, faults.DuplicateEnd)
	})
}

// sendCheck carries a check-back to one of the service's instances.
func (w *world) sendCheck(c *halfCopy) {
	o := c.order
	if !w.process.registered {
		w.note(o.id, "check-back spent: no producer is registered")
		return
	}
	letGo(&o.answer)
	e := c.event(history.Check)
	e.N = c.checks
	e.Dropped = w.during(brokerPartitioned) || w.fires(&o.message, faults.DropCheck)
	w.emit(e)
	if e.Dropped {
		return
	}
	if chances := o.chances; o.sql != nil || o.end != nil {
		w.after(patience, func() {
			if o.chances == chances {
				w.giveChance(o)
			}
		})
	}
	w.broker.turn++
	w.answerCheck(c, w.broker.turn%w.script.Instances)
}

// sendAnswer carries the answer to the check-back that made c.
func (w *world) sendAnswer(c *halfCopy, d targets.Decision) {
	o, e, sent := c.order, c.event(history.Answer), w.now
	e.Decision, e.N = onWire(d), c.checks
	pass := func() {
		e.Delay = w.now.Sub(sent)
		w.forward(c, e, faults.DuplicateAnswer)
	}
	switch {
	case w.fires(&o.message, faults.DropAnswer):
		e.Dropped = true
		w.emit(e)
	case w.fires(&o.message, faults.DelayAnswer):
		o.answer = pass
	default:
		pass()
	}
	w.giveChance(o)
}

// forward hands a decision to the broker, twice if the plan has the given fault.
func (w *world) forward(c *halfCopy, e history.Event, duplicate faults.Plan) {
	w.once(brokerPaused, func() {
		e.Dropped = w.during(framesLost)
		w.emit(e)
		if e.Dropped {
			return
		}
		w.endTransaction(c, e.Decision)
		if c.order.plan.Has(duplicate) {
			w.fires(&c.order.message, duplicate)
			e.Copy = true
			w.emit(e)
			w.endTransaction(c, e.Decision)
		}
	})
}

// onWire treats anything but commit and rollback as unknown, as the clients do.
func onWire(d targets.Decision) history.Decision {
	switch d {
	case targets.Commit:
		return history.Commit
	case targets.Rollback:
		return history.Rollback
	default:
		return history.Unknown
	}
}
