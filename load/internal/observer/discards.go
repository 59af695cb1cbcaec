package observer

import (
	"context"
	"fmt"
	"time"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/oracles/history"
)

// discard is a half in a broker's discard topic.
type discard struct {
	broker  string
	message remoting.Message
	half    *ledger.Half
}

func (o *Observer) discarded(broker string, m *remoting.Message) bool {
	if half := o.ledger.Discarded(broker, m); half != nil {
		kept := *m
		kept.Body = nil
		o.mu.Lock()
		defer o.mu.Unlock()
		if !o.everDiscarded[half] {
			o.everDiscarded[half] = true
			o.discards = append(o.discards, discard{broker, kept, half})
		}
	}
	return false
}

// Revive puts back each half discarded since the last call, so that the service
// is asked about it again, and returns how many there were. No half is revived twice.
func (o *Observer) Revive(ctx context.Context) (int, error) {
	o.mu.Lock()
	discards := o.discards
	o.discards = nil
	o.mu.Unlock()
	for _, d := range discards {
		at := history.At(time.Now())
		if err := o.cluster.Broker(d.broker).Revive(ctx, &d.message); err != nil {
			return 0, fmt.Errorf("revive %s: %w", d.half.ID(), err)
		}
		o.ledger.RecordOn(d.half, history.Event{T: at, Kind: history.Revive})
	}
	return len(discards), nil
}
