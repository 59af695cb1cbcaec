package sim

import (
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/targets"
)

// txState is where an order's local transaction stands.
type txState uint8

const (
	notBegun txState = iota
	open
	committed
	rolledBack
)

// rows is what the database holds for one order.
type rows struct {
	tx       txState
	record   targets.Record // in the log on the primary
	replica  targets.Record
	row      targets.Order
	exists   bool
	onCommit []func() // requests that wait for the order to exist
}

// open begins the transaction by taking the log record's key.
func (w *world) open(o *order) bool {
	switch {
	case w.during(mysqlDown):
		w.note(o.id, "the transaction cannot begin: MySQL is down")
	case o.record == targets.Fenced:
		w.note(o.id, "the transaction cannot begin: its key is fenced")
	default:
		o.tx = open
		w.begun = append(w.begun, o)
		w.note(o.id, "transaction: not begun → open")
		return true
	}
	w.rollBack(o)
	return false
}

func (w *world) commit(o *order) {
	o.tx, o.exists = committed, true
	o.row = targets.NewOrder(w.millis() + o.step.Timeout.Milliseconds())
	w.writeRecord(o, targets.Committed)
	w.emit(history.Event{Kind: history.Local, Topic: o.topic, ID: o.id, Outcome: history.Committed})
	if o.step.Timeout > 0 {
		w.emit(history.Event{Kind: history.Transition, ID: o.id, To: string(o.row.State)})
		w.sendTimer(o)
	}
	for _, request := range o.onCommit {
		request()
	}
}

func (w *world) rollBack(o *order) {
	if o.tx != rolledBack {
		o.tx = rolledBack
		w.emit(history.Event{Kind: history.Local, Topic: o.topic, ID: o.id, Outcome: history.RolledBack})
	}
}

// rollBackOpen is what MySQL does when the service's connections close.
func (w *world) rollBackOpen() {
	for _, o := range w.begun {
		if o.tx == open {
			w.rollBack(o)
		}
	}
	w.begun = nil
}

// fence has the contract of targets.Log.Fence.
func (w *world) fence(o *order) targets.Record {
	if o.record == targets.NoRecord && o.tx != open {
		w.writeRecord(o, targets.Fenced)
	}
	return o.record
}

func (w *world) writeRecord(o *order, r targets.Record) {
	o.record = r
	if w.during(replicaLagging) {
		w.lagging = append(w.lagging, o)
		return
	}
	o.replica = r
}

func (w *world) catchUpReplica() {
	for _, o := range w.lagging {
		o.replica = o.record
	}
	w.lagging = nil
}
