package observer

import (
	"context"
	"fmt"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/ledger"
)

// scheduled counts the messages that a broker holds back for later, by their
// real topic. A consumer's retries are among them.
func (o *Observer) scheduled(broker string, m *remoting.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.retries[retryQueue{broker, m.Properties.Get(remoting.PropRealTopic)}]++
}

// Unconsumed says what some declared consumer group has yet to work through,
// or "" if all have acknowledged every message and no retry is to come.
//
// A consumer schedules a retry before it acknowledges the message, so the
// schedule is read after the acknowledgements.
func (o *Observer) Unconsumed(ctx context.Context) (string, error) {
	for addr, broker := range o.brokers {
		for _, spec := range o.specs {
			for _, c := range spec.Consumers {
				lag, _, err := groupLag(ctx, broker, c.Group, spec.Topic, queuesPerTopic)
				if err != nil {
					return "", err
				}
				retryTopic := remoting.RetryPrefix + c.Group
				retryLag, released, err := groupLag(ctx, broker, c.Group, retryTopic, 1)
				if err != nil {
					return "", err
				}
				if lag+retryLag > 0 {
					return fmt.Sprintf("%d messages that group %q has not acknowledged", lag+retryLag, c.Group), nil
				}
				if err := o.CatchUp(ctx); err != nil {
					return "", err
				}
				o.mu.Lock()
				pending := o.retries[retryQueue{addr, retryTopic}] - released
				o.mu.Unlock()
				if pending > 0 {
					return fmt.Sprintf("%d retries to come for group %q", pending, c.Group), nil
				}
			}
		}
	}
	return "", nil
}

// groupLag counts the messages of a topic that a group has not acknowledged, and all of them.
func groupLag(ctx context.Context, broker *remoting.Client, group, topic string, queues int) (lag, total int64, err error) {
	for id := range queues {
		q := remoting.Queue{Topic: topic, ID: id}
		done, err := broker.ConsumerOffset(ctx, group, q)
		if err != nil {
			return 0, 0, err
		}
		end, err := broker.MaxOffset(ctx, q)
		if err != nil {
			return 0, 0, err
		}
		lag, total = lag+max(0, end-done), total+end
	}
	return lag, total, nil
}

// Redeliver has the broker deliver a stored message to a group again.
func (o *Observer) Redeliver(ctx context.Context, group string, stored ledger.Copy) error {
	return o.brokers[stored.Broker].SendBack(ctx, group, stored.Offset)
}
