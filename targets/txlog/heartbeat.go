package txlog

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// heartbeatSuffix turns the producer's group into that of its companion consumer.
const heartbeatSuffix = "_heartbeat"

// startHeartbeat keeps the producer of the given instance registered.
//
// A broker checks back only with producers that have sent a heartbeat on their
// present connection. The client sends one every 30 seconds, and only to brokers
// that it has sent a message to. But each call of a consumer's Start refreshes
// the routes and sends a heartbeat for all that share its instance. So the
// producer gets a companion consumer, which takes no queue and reads nothing.
func startHeartbeat(config Config, instance string) (stop func() error, err error) {
	group := config.Group + heartbeatSuffix
	companion, err := rocketmq.NewPushConsumer(
		consumer.WithNsResolver(primitive.NewPassthroughResolver(slices.Clone(config.NameServers))),
		consumer.WithGroupName(group),
		consumer.WithInstance(instance),
		consumer.WithStrategy(noQueues))
	if err != nil {
		return nil, err
	}
	for _, topic := range config.Topics {
		if err := companion.Subscribe(topic, consumer.MessageSelector{}, neverCalled); err != nil {
			return nil, err
		}
	}
	if err := companion.Start(); err != nil {
		return nil, err
	}
	// The producer now has the routes and keeps them fresh. Without
	// subscriptions, a heartbeat is not followed by a rebalance.
	for _, topic := range append(slices.Clip(config.Topics), "%RETRY%"+group) {
		_ = companion.Unsubscribe(topic) // only deletes a map entry
	}

	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stopping:
				return
			case <-time.After(cmp.Or(config.Heartbeat, defaultHeartbeat)):
				if err := companion.Start(); err != nil {
					slog.Error("txlog: a heartbeat failed", "error", err)
				}
			}
		}
	}()
	return func() error {
		close(stopping)
		<-stopped
		return companion.Shutdown()
	}, nil
}

func noQueues(_, _ string, _ []*primitive.MessageQueue, _ []string) []*primitive.MessageQueue {
	return nil
}

func neverCalled(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	return consumer.ConsumeRetryLater, nil
}
