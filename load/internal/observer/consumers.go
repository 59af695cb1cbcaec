package observer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/ledger"
)

// scheduled counts the retries that a broker holds back for later.
func (o *Observer) scheduled(_ string, m *remoting.Message) bool {
	if o.ledger.Retries(m) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.retries[m.Properties.Get(remoting.PropRealTopic)]++
	}
	return false
}

func (o *Observer) retried(_ string, m *remoting.Message) bool { return o.ledger.Retries(m) }

// Unconsumed says what some declared consumer group has yet to work through,
// or "" if all have acknowledged every message of the run and no retry is to come.
//
// A consumer schedules a retry before it acknowledges the message, so the queues
// are read again after the acknowledgements.
func (o *Observer) Unconsumed(ctx context.Context) (string, error) {
	type place struct {
		group string
		feed  *feed
	}
	acknowledged := map[place]int64{}
	for _, spec := range o.ledger.Messages {
		for _, c := range spec.Consumers {
			for _, f := range o.feeds {
				if f.queue.Topic != spec.Topic && f.queue.Topic != remoting.RetryPrefix+c.Group {
					continue
				}
				offset, err := f.broker.ConsumerOffset(ctx, c.Group, f.queue)
				if err != nil {
					return "", err
				}
				acknowledged[place{c.Group, f}] = offset
			}
		}
	}
	if err := o.CatchUp(ctx); err != nil {
		return "", err
	}
	behind, toCome := map[string]int64{}, map[string]int64{}
	o.mu.Lock()
	defer o.mu.Unlock()
	for at := range acknowledged {
		toCome[at.group] = o.retries[remoting.RetryPrefix+at.group]
	}
	for at, offset := range acknowledged {
		behind[at.group] += max(0, at.feed.owedEnd.Load()-offset)
		if at.feed.queue.Topic == remoting.RetryPrefix+at.group {
			toCome[at.group] -= at.feed.owed.Load()
		}
	}
	for _, group := range slices.Sorted(maps.Keys(behind)) {
		if behind[group] > 0 {
			return fmt.Sprintf("%d messages that group %q has not acknowledged", behind[group], group), nil
		}
		if toCome[group] > 0 {
			return fmt.Sprintf("%d retries to come for group %q", toCome[group], group), nil
		}
	}
	return "", nil
}

// Redeliver has the broker deliver a stored message to a group again.
func (o *Observer) Redeliver(ctx context.Context, group string, stored ledger.Copy) error {
	return o.cluster.Broker(stored.Broker).SendBack(ctx, group, stored.Offset)
}
