package inject

import (
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/sqltap"
)

const (
	// headStart is how long before the timer is due the payment is sent.
	headStart = 250 * time.Millisecond
	// lateTimer is how long after that the payment waits for the timer's handler.
	lateTimer = 2 * time.Second
	// thinking is how long it waits for the handler's write after its first
	// statement. A handler that reads with a lock gets no further.
	thinking = 300 * time.Millisecond
	// lead is enough for the winner's write to take the row's lock.
	lead = 50 * time.Millisecond
)

// race brings a payment and a close to one order's row at once. The payment's
// write is held until the timer has fired and its handler writes too. By then
// both have read the order as unpaid, and the plan says who goes first.
type race struct {
	due     time.Time
	payment *hold
	payTxn  uint64
}

// Aim returns when to send the second step of an operation that is to race its
// timer. It reports false if it is not, or there is no timer to race.
func (in *Injector) Aim(id string) (time.Time, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.subjects[id].due(faults.Races) {
		return time.Time{}, false
	}
	due, ok := in.Ledger.Due(id)
	if !ok || time.Until(due) > in.LongestAim {
		return time.Time{}, false
	}
	in.subjects[id].race = &race{due: due}
	return due.Add(-headStart), true
}

// run moves a race on by one statement, and returns what that must wait for.
func (in *Injector) run(s *subject, step sqltap.Step) <-chan struct{} {
	r, fault := s.race, s.plan&faults.Races
	writes, untilDue := step.Table == in.Ledger.State.Table, time.Until(r.due)
	switch {
	case r.payment == nil:
		if writes && untilDue > 0 && untilDue <= headStart && in.heldSQL < in.MaxHeld {
			r.payment, r.payTxn = in.hold(fault, untilDue+lateTimer, false), step.Txn
			return r.payment.released
		}
	case r.payment.over || step.Txn == r.payTxn || untilDue > 0:
	case !writes:
		if in.once(s, fault) {
			in.releaseAfter(thinking, []*hold{r.payment}, true)
		}
	case fault == faults.PayFirst:
		in.once(s, fault)
		in.release([]*hold{r.payment}, true)
		return in.hold(fault, lead, true).released
	default:
		in.once(s, fault)
		in.releaseAfter(lead, []*hold{r.payment}, true)
	}
	return nil
}
