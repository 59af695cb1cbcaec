package sim

import (
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/targets"
)

// sendTimer sends the order's timeout through an outbox, so it is never lost.
func (w *world) sendTimer(o *order) {
	m := &message{topic: TimeoutsTopic, id: o.id, plan: o.plan & faults.OnApply}
	due := history.Time(0).Add(time.Duration(o.row.Due) * time.Millisecond)
	w.once(noService|noBroker, func() {
		send := m.event(history.Send, "")
		send.Due, send.HasDue = due, true
		w.emit(send)
		if w.service.Mistake == SecondsAsMillis {
			due /= 1000
		}
		w.fireAt(due, func() {
			w.consume(w.publish(m, closerGroup, func(d *delivery) { w.expire(o, d) }))
		})
	})
}

// expire handles a timer message.
func (w *world) expire(o *order, d *delivery) {
	w.transact(d, 0, func() {
		switch update, verdict := w.decide(o, targets.Expire); verdict {
		case targets.Update:
			w.transact(d, o.step.Slow+w.applyTime(d.message), func() {
				if w.fires(d.message, faults.FailApply) || !w.update(o, update) {
					w.retry(d)
					return
				}
				w.acknowledge(d)
			})
		case targets.NotYet:
			w.retry(d)
		default:
			w.acknowledge(d)
		}
	})
}

// request is a customer's payment or refund. It waits for the order to exist,
// and is not repeated if it fails.
func (w *world) request(step *Step, action targets.OrderAction) {
	o := w.orders[step.ID]
	w.withOrder(o, func() {
		update, verdict := w.decide(o, action)
		if verdict != targets.Update {
			return
		}
		w.resume(w.process.life, step.Slow+w.hop(), mysqlStalled, func(alive bool) {
			if alive && !w.during(mysqlDown) {
				w.update(o, update)
			}
		})
	})
}

// deleteOrder removes the business row, but not the log record. An order that
// is waiting for its timeout stays.
func (w *world) deleteOrder(step *Step) {
	o := w.orders[step.ID]
	w.withOrder(o, func() {
		if o.exists && (o.step.Timeout == 0 || o.row.State != targets.Unpaid) {
			o.exists = false
			w.note(o.id, "the order's row is deleted")
		}
	})
}

func (w *world) withOrder(o *order, f func()) {
	start := func() { w.after(w.hop(), func() { w.once(noService|noMySQL, f) }) }
	if o.tx == committed {
		start()
		return
	}
	o.onCommit = append(o.onCommit, start)
}

// decide reads the order with no lock, and asks the state machine.
func (w *world) decide(o *order, action targets.OrderAction) (targets.OrderUpdate, targets.OrderVerdict) {
	if !o.exists {
		return targets.OrderUpdate{}, targets.Ignore
	}
	update, verdict := w.service.Orders(o.row, action, w.millis())
	w.note(o.id, action.String()+" reads the order as "+string(o.row.State)+": "+verdict.String())
	return update, verdict
}

func (w *world) update(o *order, u targets.OrderUpdate) bool {
	next, matched := u.Apply(o.row)
	if !matched || !o.exists {
		w.note(o.id, "the update to "+string(u.To)+" matches no row")
		return false
	}
	// A row that keeps its state shows no transition in the binlog.
	if next.State != o.row.State {
		w.emit(history.Event{Kind: history.Transition, ID: o.id, From: string(o.row.State), To: string(next.State)})
	}
	o.row = next
	return true
}
