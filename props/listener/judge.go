package listener

import (
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/props/internal/suite"
)

// The promises. Each rests on the listener's words and on what MySQL holds.
const (
	rollbackIsFinal = "rollback is said only of a transaction that can never commit"
	commitIsTrue    = "commit is said only of a transaction that has committed"
	decidesAtLast   = "a check-back decides, once the transaction is over and MySQL is well"
	canRun          = "the suite can start the service and query MySQL"
)

// broke keeps the first broken promise.
func (w *world) broke(promise, format string, args ...any) {
	if w.broken == nil {
		w.broken = suite.Broke(promise, format, args...)
	}
}

func (w *world) hasCommitted(o *order) bool {
	committed, err := w.committed(o.id)
	if err != nil {
		w.broke(canRun, "%v", err)
	}
	return committed
}

// judge hears what who says of o, and reports whether it is a decision.
func (w *world) judge(o *order, who string, state primitive.LocalTransactionState) bool {
	switch state {
	case primitive.CommitMessageState:
		w.Logf("%s: %s says commit", o.name, who)
		if !w.hasCommitted(o) {
			w.broke(commitIsTrue, "%s said commit of %s, which MySQL does not have. Consumers would act on an order that may never exist.", who, o.name)
		}
	case primitive.RollbackMessageState:
		w.Logf("%s: %s says rollback", o.name, who)
		if o.saidRollback == "" {
			o.saidRollback = who
		}
	default:
		w.Logf("%s: %s says unknown", o.name, who)
		return false
	}
	return true
}

// judgeRollback is for when o's transaction is over.
func (w *world) judgeRollback(o *order) {
	if w.broken == nil && o.saidRollback != "" && w.hasCommitted(o) {
		w.broke(rollbackIsFinal, "%s said rollback of %s, and its transaction committed. Unless a commit also reaches the broker, the message is lost.", o.saidRollback, o.name)
	}
}

func (w *world) neverDecided(o *order, patience time.Duration) {
	w.judgeRollback(o)
	outcome := "did not commit. The broker would check back until it gives up"
	if w.hasCommitted(o) {
		outcome = "committed. The broker would give up, and the message be lost"
	}
	w.broke(decidesAtLast, "Check-backs still said unknown %v after the transaction of %s, which %s.", patience, o.name, outcome)
}
