package observer

import (
	"context"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/oracles/history"
)

const producerPoll = 250 * time.Millisecond

// watchProducers records when the brokers can and cannot check back.
func (o *Observer) watchProducers(ctx context.Context) {
	for pause.For(ctx, producerPoll) == nil {
		for _, group := range o.ledger.ProducerGroups() {
			on := true
			for _, broker := range o.cluster.Brokers {
				has, _ := broker.HasProducer(ctx, group) // a broker that is down checks nothing either
				on = on && has
			}
			o.mu.Lock()
			was := o.registered[group]
			o.registered[group] = on
			o.mu.Unlock()
			if on != was {
				o.ledger.Record(history.Event{Kind: history.Registered, Name: group, On: on})
			}
		}
	}
}

// Unregistered names a producer group that the brokers cannot check back with, or "".
func (o *Observer) Unregistered() string {
	groups := o.ledger.ProducerGroups()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, group := range groups {
		if !o.registered[group] {
			return group
		}
	}
	return ""
}
