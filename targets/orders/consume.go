package orders

import (
	"context"
	"math"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/internal/pause"
)

const (
	// retryLevel is the broker's delay level of one second.
	retryLevel = 1
	// failurePause slows a consumer whose database is down. At full speed it
	// would pass its whole backlog through the retry topic every second.
	failurePause = 100 * time.Millisecond
	rejoinEvery  = time.Second
)

type handler = func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error)

// subscription is one consumer group on one topic.
type subscription struct {
	group, topic string
	handle       handler
	// orderly consumes each queue one message at a time, under the broker's lock.
	orderly bool
}

// concurrently turns apply into a handler that has the broker redeliver on an error.
func (s *service) concurrently(ctx context.Context, apply func(context.Context, *primitive.MessageExt) error) handler {
	return func(delivery context.Context, msgs ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
		defer cancel()
		for _, msg := range msgs {
			if err := apply(ctx, msg); err != nil {
				s.client.warn("applying a message", err)
				if options, ok := primitive.GetConcurrentlyCtx(delivery); ok {
					options.DelayLevelWhenNextConsume = retryLevel
				}
				_ = pause.For(ctx, failurePause)
				return consumer.ConsumeRetryLater, nil
			}
		}
		return consumer.ConsumeSuccess, nil
	}
}

// consume starts a consumer and keeps it going until ctx ends.
func (s *service) consume(ctx context.Context, sub subscription) error {
	var c *member
	join := func(context.Context) (err error) {
		c, err = s.join(sub)
		return err
	}
	if err := persist(ctx, "starting consumer "+sub.group, join); err != nil {
		return err
	}
	s.background(func() {
		for s.stayJoined(ctx, c, sub) != nil { // c has been shut down
			for persist(ctx, "restarting consumer "+sub.group, join) != nil {
				if ctx.Err() != nil {
					return
				}
			}
		}
		c.leave()
	})
	return nil
}

// member is one stay in a consumer group.
type member struct {
	rocketmq.PushConsumer
	share share
}

func (s *service) join(sub subscription) (*member, error) {
	m := &member{}
	options := []consumer.Option{
		consumer.WithNsResolver(s.resolver()),
		consumer.WithGroupName(sub.group),
		consumer.WithInstance(s.clientName(sub.group)),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
		// The default of 16 would give a message up after as many seconds of an outage.
		consumer.WithMaxReconsumeTimes(math.MaxInt32),
	}
	if sub.orderly {
		options = append(options, consumer.WithConsumerOrder(true), consumer.WithStrategy(m.share.allocate))
	}
	var err error
	if m.PushConsumer, err = rocketmq.NewPushConsumer(options...); err != nil {
		return nil, err
	}
	if err := m.Subscribe(sub.topic, consumer.MessageSelector{}, sub.handle); err != nil {
		return nil, err
	}
	return m, m.Start()
}

// leave saves the offsets, and unlocks the queues.
func (m *member) leave() {
	// Shutdown closes a channel that a pull in flight may still send on.
	m.Suspend()
	time.Sleep(failurePause)
	_ = m.Shutdown() // its error is always nil
}

// stayJoined shortens the client's recovery from a lost connection, which takes
// it half a minute. Each Start registers with the broker again and rebalances.
// It returns nil when ctx ends.
func (s *service) stayJoined(ctx context.Context, c *member, sub subscription) error {
	seen := s.client.disconnects.Load()
	for pause.For(ctx, rejoinEvery) == nil {
		if c.share.shrunk() {
			c.leave()
			return errHandedOver
		}
		if now := s.client.disconnects.Load(); now != seen {
			seen = now
			if err := abandonPulls(c, sub); err != nil {
				return err
			}
		}
		if err := c.Start(); err != nil {
			return err
		}
	}
	return nil
}

// abandonPulls gives up c's queues, so that the next rebalance pulls them anew.
// A pull that was waiting on a lost connection would sit out its 30 seconds.
func abandonPulls(c rocketmq.PushConsumer, sub subscription) error {
	topics := []string{sub.topic, "%RETRY%" + sub.group}
	for _, topic := range topics {
		if err := c.Unsubscribe(topic); err != nil {
			return err
		}
	}
	c.Resume() // rebalances before it returns
	for _, topic := range topics {
		if err := c.Subscribe(topic, consumer.MessageSelector{}, sub.handle); err != nil {
			return err
		}
	}
	return nil
}
