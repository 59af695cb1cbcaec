package observer

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// OwnTimers describes the harness's own timer messages. Burst and ClockLead need
// it among the ledger's messages.
var OwnTimers = scenario.Message{Kind: scenario.Delayed, Topic: history.BurstTopic}

// OwnQueues is how many queues the harness gives a topic that it creates.
const OwnQueues = 4

// Burst sends timers that all fall due at one instant.
func (o *Observer) Burst(ctx context.Context, timers int, due time.Time) error {
	const inFlight = 32
	brokers := o.cluster.Brokers
	group, sending := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for i := 0; i < timers && sending.Err() == nil; i++ {
		group.Go(func() error {
			id, broker := o.ledger.IDs.Burst(i), brokers[i%len(brokers)]
			m := &remoting.Message{Topic: OwnTimers.Topic, Queue: i % OwnQueues, Body: []byte(id), Properties: remoting.Properties("").
				With(remoting.PropKeys, id).With(remoting.PropTimerAt, strconv.FormatInt(due.UnixMilli(), 10))}
			o.ledger.Own(id)
			_, stored := o.ledger.Sending(broker.Addr(), m)
			err := broker.Send(sending, m)
			if err == nil {
				stored(m.LogOffset)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("the burst of timers could not be sent: %w", err)
	}
	if late := time.Since(due); late > 0 {
		return fmt.Errorf("the last timer of the burst was stored %s after they fell due; let them fall due later", late.Round(time.Millisecond))
	}
	return nil
}

// ClockLead returns the most by which a broker's clock can be ahead of the
// harness's. A timer that is on time for the broker can seem that much early.
func (o *Observer) ClockLead(ctx context.Context) (lead time.Duration, err error) {
	const readings = 20
	for _, broker := range o.cluster.Brokers {
		least := time.Duration(1<<63 - 1)
		for range readings {
			m, before := &remoting.Message{Topic: OwnTimers.Topic, Body: []byte("clock")}, time.Now()
			if err := broker.Send(ctx, m); err != nil {
				return 0, err
			}
			stored, _, err := broker.Pull(ctx, remoting.Queue{Topic: m.Topic}, m.QueueOffset, longPoll)
			if err != nil {
				return 0, err
			}
			if len(stored) > 0 {
				least = min(least, time.UnixMilli(stored[0].StoredAt+1).Sub(before))
			}
		}
		if least > time.Hour {
			return 0, fmt.Errorf("the clock of the broker at %s cannot be read, or is over an hour ahead", broker.Addr())
		}
		lead = max(lead, least)
	}
	return lead, nil
}
