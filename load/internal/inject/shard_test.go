package inject

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/oracles/history"
)

func newShardRig() (r *rig, id string) {
	r = newRig(4)
	r.Ledger.Sharded, r.Round = true, 2*time.Second
	return r, r.Ledger.IDs.Load(1)
}

func TestAGuestsFaultsGoByTheBrokersCount(t *testing.T) {
	for n, want := range map[int][2]bool{1: {true, false}, 2: {false, true}, 3: {false, false}} {
		r, id := newShardRig() // each check-back meets another shard
		r.PlanGuest(id, faults.DropEnd|faults.DropCheck|faults.DropAnswer)
		m := r.message(id)
		m.Properties = m.Properties.With(remoting.PropCheckTimes, strconv.Itoa(n))
		check := r.Check("b", m)
		check.Done(!check.Drop)
		if got := [2]bool{check.Drop, !check.Drop && r.end(m.LogOffset, true).Drop}; got != want {
			t.Errorf("check-back %d: it and its answer dropped: %v, want %v", n, got, want)
		}
		for _, e := range r.events {
			if e.ID != id || (e.Kind != history.Check && e.Kind != history.Answer && e.Kind != history.Hit) {
				t.Errorf("of a guest, recorded %+v", e)
			}
		}
		if counts := r.Ledger.Counts(); counts.Undecided != 0 || r.Ledger.Open(nil).Any() {
			t.Errorf("a guest is waited for: %+v", counts)
		}
	}
}

func TestARetryIsNoFirstApply(t *testing.T) {
	for _, retry := range []bool{false, true} {
		r, id := newShardRig()
		r.PlanGuest(id, faults.FailApply)
		if retry {
			m := r.message(id)
			m.Properties = m.Properties.With(remoting.PropRetryTopic, "t")
			r.Pulling("g", remoting.RetryPrefix+"g")(m)
		}
		commit := sqltap.Step{Txn: 7, Commit: true, IDs: []string{id}, Writes: []sqltap.Write{{Table: "points", ID: id}}}
		if failed := r.Step(commit).Fail; failed == retry {
			t.Errorf("retry %v: the apply failed: %v", retry, failed)
		}
	}
}

func TestHoldsEndWhenAnotherShardIsChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, id := newShardRig()
		r.begin(id, faults.HoldBegin|faults.HoldCommit|faults.DropCheck)
		step := sqltap.Step{Txn: 7, Table: "orders", IDs: []string{id}}
		began, held := time.Now(), r.Step(step).Wait
		r.Checking(id, 1) // which is dropped
		time.Sleep(r.Round)
		r.Checking(id, 2)
		if <-held; time.Since(began) != r.Round+chanceToAnswer {
			t.Errorf("the first hold lasted %s", time.Since(began))
		}
		// That check-back decided the half, so no other comes.
		step.Commit, step.Writes = true, []sqltap.Write{{Table: "orders", ID: id}}
		began = time.Now()
		<-r.Step(step).Wait
		synctest.Wait() // until the release has been noted
		if time.Since(began) != 2*r.Round || r.chanced != faults.Holds {
			t.Errorf("the second hold lasted %s; served: %s", time.Since(began), r.chanced)
		}
	})
}
