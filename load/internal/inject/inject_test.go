package inject

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/mqtap"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// rig plays the taps' part.
type rig struct {
	*Injector
	mu     sync.Mutex
	events []history.Event
	next   int64 // the last log offset or transaction given out
}

func newRig(maxHeld int) *rig {
	specs := []scenario.Message{{
		Kind: scenario.Transactional, Topic: "t", Commit: &scenario.Row{Table: "orders"},
		Consumers: []scenario.Consumer{{Group: "g", Effect: scenario.Row{Table: "points"}}},
	}}
	r := &rig{}
	l := ledger.New(ledger.Config{Messages: specs, IDs: ledger.NewIDs("1"), Sink: func(e history.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}})
	r.Injector = New(Config{Ledger: l, MaxHeld: maxHeld, LongestHold: time.Hour})
	return r
}

func (r *rig) message(id string) *remoting.Message {
	r.next++
	return &remoting.Message{Topic: "t", LogOffset: r.next,
		Properties: remoting.Properties("").With(remoting.PropKeys, id).With(remoting.PropTransactional, "true")}
}

// begin sends a half and returns its offset.
func (r *rig) begin(id string, plan faults.Plan) int64 {
	r.Plan(id, plan)
	r.Ledger.Invoke(id, time.Now(), plan.String(), false)
	m := r.message(id)
	r.Sending("b", m)(m.LogOffset)
	return m.LogOffset
}

func (r *rig) check(id string) (offset int64, passed bool) {
	m := r.message(id)
	action := r.Check("b", m)
	if action.Wait != nil {
		<-action.Wait
	}
	action.Done(!action.Drop)
	return m.LogOffset, !action.Drop
}

func (r *rig) end(offset int64, answer bool) mqtap.Action {
	action := r.End("b", mqtap.End{LogOffset: offset, State: remoting.EndCommit, Answer: answer})
	if action.Wait == nil {
		action.Done(!action.Drop)
	}
	return action
}

// write is an insert that commits by itself.
func (r *rig) write(id, table string) sqltap.Action {
	r.next++
	return r.Step(sqltap.Step{Txn: uint64(r.next), IDs: []string{id}, Table: table, Commit: true, Writes: []sqltap.Write{{ID: id, Table: table}}})
}

func (r *rig) recorded(kind history.Kind) (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e.Kind == kind {
			names = append(names, e.ID+e.Name)
		}
	}
	return names
}

func released(wait <-chan struct{}) bool {
	select {
	case <-wait:
		return true
	default:
		return false
	}
}

func TestACommitIsHeldUntilACheckBackIsAnswered(t *testing.T) {
	r := newRig(1)
	r.begin("a", faults.HoldCommit|faults.DropCheck)
	held := r.write("a", "orders").Wait
	if _, passed := r.check("a"); passed || held == nil || released(held) {
		t.Fatal("a dropped check-back is no chance, and must leave the commit held")
	}
	offset, _ := r.check("a")
	if r.end(offset, true); !released(held) || r.Busy() != 0 {
		t.Error("the answer did not release the commit")
	}
}

func TestHoldsAreBounded(t *testing.T) {
	r := newRig(1)
	r.begin("a", faults.HoldCommit)
	r.begin("b", faults.HoldCommit)
	if r.write("a", "orders").Wait == nil || r.write("b", "orders").Wait != nil {
		t.Error("want the first held, and the second let through")
	}
	r.Account()
	if hits, doubts := r.recorded(history.Hit), r.recorded(history.Doubt); !slices.Equal(hits, []string{"ahold-commit"}) || len(doubts) != 1 {
		t.Errorf("hits %v; %d doubts about a hold that met no check-back", hits, len(doubts))
	}
}

func TestAFenceInTheBusinessTableIsNotTheBusinessCommit(t *testing.T) {
	r := newRig(1)
	r.begin("a", faults.FailCommit|faults.FailApply)
	offset, _ := r.check("a")
	if r.write("a", "orders").Fail {
		t.Error("the check-back's write met the business commit's fault")
	}
	r.end(offset, true)
	if !r.write("a", "orders").Fail || !r.write("a", "points").Fail || r.write("a", "points").Fail {
		t.Error("want the business commit and the first apply to fail, and no more")
	}
}

func TestAFailedBatchHitsEveryCheckBackInIt(t *testing.T) {
	r := newRig(1)
	r.end(r.begin("a", faults.FailCheckQuery), false)
	r.begin("b", 0)
	r.check("a")
	r.check("b")
	failed := r.Step(sqltap.Step{Txn: 99, IDs: []string{"a", "b"}}).Fail
	if hits := r.recorded(history.Hit); !failed || !slices.Equal(hits, []string{"afail-check-query", "bfail-check-query"}) {
		t.Errorf("failed %v, hits %v", failed, hits)
	}
}

func TestATransactionThatBeginsDuringACheckBackMeetsNoOthersFault(t *testing.T) {
	r := newRig(1)
	half := r.begin("a", faults.HoldBegin|faults.FailCheckQuery)
	offset, _ := r.check("a")
	business := r.write("a", "orders")
	r.end(half, false)
	r.end(offset, true)
	if consumer := r.write("a", "inbox"); business.Fail || consumer.Wait != nil {
		t.Errorf("hits: %v", r.recorded(history.Hit))
	}
}

func TestFaultsThatCannotApplyAreListed(t *testing.T) {
	r := newRig(1)
	r.begin("a", faults.FailCheckQuery)
	offset, _ := r.check("a")
	r.end(offset, true)
	r.Plan("b", faults.HoldBegin)
	r.write("b", "orders")
	r.Account()
	if got := r.recorded(history.Untested); !slices.Equal(got, []string{"hold-begin", "fail-check-query"}) {
		t.Errorf("not tested: %v", got)
	}
}

func TestADelayedAnswerWaitsForTheNextCheckBack(t *testing.T) {
	r := newRig(1)
	if !r.end(r.begin("a", faults.DropEnd|faults.DelayAnswer), false).Drop {
		t.Error("the end was not dropped")
	}
	offset, _ := r.check("a")
	held := r.end(offset, true).Wait
	if held == nil || released(held) {
		t.Fatal("the answer was not held")
	}
	if offset, _ = r.check("a"); !released(held) || r.end(offset, true).Wait != nil {
		t.Error("want the first answer released, and the second let through")
	}
}
