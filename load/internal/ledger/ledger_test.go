package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

func newLedger(kinds *[]history.Kind) *Ledger {
	l := New(Config{
		Messages: []scenario.Message{{Kind: scenario.Transactional, Topic: "t", Commit: &scenario.Row{}}}, IDs: NewIDs("1"),
		Sink: func(e history.Event) { *kinds = append(*kinds, e.Kind) },
	})
	l.Invoke("a", time.Now(), "", false)
	return l
}

func halfCopy(queueOffset int64) *remoting.Message {
	return &remoting.Message{Topic: "t", QueueOffset: queueOffset, LogOffset: 100 * queueOffset,
		Properties: remoting.Properties("").With(remoting.PropKeys, "a").With(remoting.PropTransactional, "true")}
}

func TestFindIDs(t *testing.T) {
	ids := NewIDs("7")
	a, b := ids.Load(12), ids.Warmup(3)
	if got := ids.Find([]byte("IN ('" + b + "','x-" + a + "'," + a + NewIDs("8").Load(1) + a[:10])); !slices.Equal(got, []string{a, b}) {
		t.Errorf("got %q", got)
	}
}

func TestAHalfIsOpenUntilTheBrokerPassesItsNewestCopy(t *testing.T) {
	var kinds []history.Kind
	l := newLedger(&kinds)
	l.Sending("b", halfCopy(0)) // the broker's reply never comes
	for offset := range int64(scansAsProof) {
		l.Queued("b", halfCopy(offset))
		open := l.Open(map[string]int64{"b": offset})
		if proven := offset == scansAsProof-1; open.Halves != 1 || (open.Unscanned == 0) != proven {
			t.Errorf("after copy %d: %+v", offset, open)
		}
	}
	if open := l.Open(map[string]int64{"b": scansAsProof}); open.Bypassed != 1 {
		t.Errorf("a half that ended with no decision seen: %+v", open)
	}
	l.Discarded("b", halfCopy(9))
	open := l.Open(map[string]int64{"b": scansAsProof})
	if open.Any() || !l.Settle(open) {
		t.Fatalf("not settled: %+v", open)
	}
	l.Doubt("too late")
	if want := []history.Kind{history.Invoke, history.Half, history.Discard, history.Local, history.Settled}; !slices.Equal(kinds, want) {
		t.Errorf("got %v, want %v", kinds, want)
	}
}

func TestProgressAfterASurveyPreventsSettling(t *testing.T) {
	var kinds []history.Kind
	l := newLedger(&kinds)
	stale := l.Open(nil)
	l.Delivered("b", halfCopy(0))
	if l.Settle(stale) {
		t.Error("settled on a stale survey")
	}
	if !l.Settle(l.Open(nil)) || !slices.Contains(kinds, history.Doubt) {
		t.Errorf("a message that bypassed the tap raised no doubt: %v", kinds)
	}
}
