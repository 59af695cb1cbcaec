package ledger

import (
	"slices"
	"testing"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/oracles/history"
)

func TestASettledShardRecordsGuestsAlone(t *testing.T) {
	for scanned, want := range map[int64]string{0: history.LeftUndecided, 1: history.DecidedElsewhere} {
		var kinds []history.Kind
		l := newLedger(&kinds)
		l.Sharded = true
		l.Sending("b", halfCopy(0))
		l.Queued("b", halfCopy(0))
		var events []history.Event
		l.Sink = func(e history.Event) { events = append(events, e) }
		if !l.Settle(l.Open(map[string]int64{"b": scanned})) || !l.ShardSettled() {
			t.Fatal("it did not settle")
		}
		guest, stranger := halfCopy(5), halfCopy(6)
		guest.Properties = remoting.Properties("").With(remoting.PropKeys, l.IDs.Load(1))
		stranger.Properties = remoting.Properties("").With(remoting.PropKeys, NewIDs("2").Load(1))
		l.RecordOn(l.Checked("b", halfCopy(4)), history.Event{Kind: history.Check})
		l.RecordOn(l.Checked("b", guest), history.Event{Kind: history.Check})
		if l.Delivered("b", guest) || l.Checked("b", stranger) != nil {
			t.Error("it took another's message for its own")
		}
		l.Sending("b", guest)
		l.Sending("b", guest)

		kinds = nil
		for _, e := range events {
			kinds = append(kinds, e.Kind)
		}
		if !slices.Equal(kinds, []history.Kind{history.Local, history.Doubt, history.Check, history.Doubt}) || events[1].Name != want || events[2].ID != l.IDs.Load(1) {
			t.Errorf("scanned to %d: %+v", scanned, events)
		}
	}
}
