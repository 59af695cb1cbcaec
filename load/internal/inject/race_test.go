package inject

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

const paying, closing = 1, 2 // transactions

// track is an injector with one order, "a", whose timer is due in five seconds.
type track struct {
	*Injector
	hits []string
}

func newTrack(plan faults.Plan, longestAim time.Duration) *track {
	r := &track{}
	l := ledger.New(ledger.Config{
		IDs: ledger.NewIDs("1"), State: &scenario.State{Table: "orders"},
		Messages: []scenario.Message{{Kind: scenario.Delayed, Topic: "t"}},
		Sink: func(e history.Event) {
			if e.Kind == history.Hit {
				r.hits = append(r.hits, e.Name)
			}
		},
	})
	r.Injector = New(Config{Ledger: l, MaxHeld: 2, LongestAim: longestAim})
	r.Plan("a", plan)
	l.Invoke("a", time.Now(), plan.String(), false)
	due := strconv.FormatInt(time.Now().Add(5*time.Second).UnixMilli(), 10)
	r.Sending("b", &remoting.Message{Topic: "t", Properties: remoting.Properties("").With(remoting.PropKeys, "a").With(remoting.PropTimerAt, due)})(1)
	return r
}

// statement reads the order, or writes to the table if one is given.
func (r *track) statement(txn uint64, table string) <-chan struct{} {
	return r.Step(sqltap.Step{Txn: txn, IDs: []string{"a"}, Table: table}).Wait
}

// pay takes the payment as far as its write, and the clock to the due time.
func (r *track) pay(t *testing.T) <-chan struct{} {
	t.Helper()
	at, ok := r.Aim("a")
	if !ok {
		t.Fatal("there is no timer to race")
	}
	time.Sleep(time.Until(at))
	if r.statement(paying, "") != nil {
		t.Fatal("the payment's read is held")
	}
	payment := r.statement(paying, "orders")
	if elapse(headStart); payment == nil || released(payment) {
		t.Fatal("the payment's write is not held until the timer is due")
	}
	return payment
}

func (r *track) wantOver(t *testing.T, hits ...string) {
	t.Helper()
	if r.Busy() != 0 || !slices.Equal(r.hits, hits) {
		t.Errorf("%d holds are left, and the hits are %q; want none, and %q", r.Busy(), r.hits, hits)
	}
}

func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestThePlanSaysWhoWritesFirst(t *testing.T) {
	for _, plan := range []faults.Plan{faults.PayFirst, faults.CloseFirst} {
		synctest.Test(t, func(t *testing.T) {
			r := newTrack(plan, time.Minute)
			payment := r.pay(t)
			if r.statement(closing, "") != nil || released(payment) {
				t.Fatalf("%s: the handler must read the order as unpaid", plan)
			}
			winner, loser := payment, r.statement(closing, "orders")
			if plan == faults.CloseFirst {
				winner, loser = loser, winner
			}
			if winner != nil && !released(winner) || loser == nil || released(loser) {
				t.Fatalf("%s: want the winner let through, and the loser held", plan)
			}
			if elapse(lead); !released(loser) {
				t.Errorf("%s: the loser is still held", plan)
			}
			r.wantOver(t, plan.String())
		})
	}
}

func TestAHandlerThatWaitsForThePaymentsLockIsNotKeptWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrack(faults.CloseFirst, time.Minute)
		payment := r.pay(t)
		r.statement(closing, "")
		if elapse(thinking); !released(payment) {
			t.Error("the payment is still held")
		}
		r.wantOver(t, "close-first")
	})
}

func TestATimerThatDoesNotComeIsNoRace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrack(faults.PayFirst, time.Minute)
		payment := r.pay(t)
		if elapse(lateTimer); !released(payment) || r.statement(closing, "orders") != nil {
			t.Error("a write is still held")
		}
		r.wantOver(t)
	})
}

func TestADistantTimerIsNotRaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, ok := newTrack(faults.PayFirst, time.Second).Aim("a"); ok {
			t.Error("the operation waits for it")
		}
	})
}
