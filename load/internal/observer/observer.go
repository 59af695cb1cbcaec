// Package observer reads the brokers on connections of its own, which no
// fault touches. It is the ground truth for what RocketMQ holds.
package observer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/scenario"
)

const (
	queuesPerTopic = 4
	scheduleTopic  = "SCHEDULE_TOPIC_XXXX"
	delayLevels    = 18
)

// Observer follows the declared topics and the broker's own, and tells a ledger.
type Observer struct {
	ledger  *ledger.Ledger
	specs   []scenario.Message
	brokers map[string]*remoting.Client
	feeds   []*feed
	stop    context.CancelFunc
	running sync.WaitGroup

	mu            sync.Mutex
	discards      []discard
	everDiscarded map[*ledger.Half]bool
	retries       map[retryQueue]int64 // redeliveries that a broker has scheduled
	registered    map[string]bool
}

type retryQueue struct{ broker, topic string }

// Start creates the declared topics on every broker, and begins to follow them.
func Start(ctx context.Context, nameServer string, l *ledger.Ledger) (*Observer, error) {
	names := remoting.NewClient(nameServer)
	defer names.Close()
	addrs, err := names.Brokers(ctx)
	if err == nil && len(addrs) == 0 {
		err = errors.New("it knows no broker")
	}
	if err != nil {
		return nil, fmt.Errorf("ask the name server %s: %w", nameServer, err)
	}

	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	o := &Observer{
		ledger: l, specs: l.Messages, stop: stop,
		brokers: map[string]*remoting.Client{}, retries: map[retryQueue]int64{}, registered: map[string]bool{},
		everDiscarded: map[*ledger.Half]bool{},
	}
	for _, addr := range addrs {
		o.brokers[addr] = remoting.NewClient(addr)
		o.addFeeds(o.brokers[addr])
	}
	if err := o.createTopics(ctx, names); err != nil {
		o.Close()
		return nil, err
	}
	for _, f := range o.feeds {
		if f.live {
			o.running.Go(func() { f.follow(following) })
		}
	}
	o.running.Go(func() { o.watchProducers(following) })
	return o, nil
}

// topics lists the declared topics with their number of queues, and if asked
// the consumer groups' retry topics.
func (o *Observer) topics(retries bool) map[string]int {
	topics := map[string]int{}
	for _, spec := range o.specs {
		topics[spec.Topic] = queuesPerTopic
		for _, c := range spec.Consumers {
			if retries {
				topics[remoting.RetryPrefix+c.Group] = 1
			}
		}
	}
	return topics
}

// createTopics includes retry topics, because a consumer that finds none when
// it starts does not look again for half a minute.
func (o *Observer) createTopics(ctx context.Context, names *remoting.Client) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for topic, queues := range o.topics(true) {
		for _, broker := range o.brokers {
			if err := broker.CreateTopic(ctx, topic, queues); err != nil {
				return fmt.Errorf("create topic %q: %w", topic, err)
			}
		}
		for {
			route, err := names.Route(ctx, topic)
			if err != nil {
				return fmt.Errorf("wait for the route of topic %q: %w", topic, err)
			}
			if len(route) == len(o.brokers) {
				break
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}

func (o *Observer) addFeeds(broker *remoting.Client) {
	add := func(topic string, queues int, live bool, each func(string, *remoting.Message)) {
		for id := range queues {
			o.feeds = append(o.feeds, &feed{broker: broker, queue: remoting.Queue{Topic: topic, ID: id}, live: live, each: each})
		}
	}
	// The half queue comes first: what a decision on a half leads to is in the others.
	add(remoting.HalfTopic, 1, false, o.ledger.Queued)
	add(remoting.DiscardTopic, 1, true, o.discarded)
	add(scheduleTopic, delayLevels, false, o.scheduled)
	for topic, queues := range o.topics(false) {
		add(topic, queues, true, o.ledger.Delivered)
	}
}

// CatchUp returns once every queue has been read as far as it reached at the call.
func (o *Observer) CatchUp(ctx context.Context) error {
	for _, f := range o.feeds {
		if err := f.catchUp(ctx); err != nil {
			return fmt.Errorf("read %s: %w", f.queue.Topic, err)
		}
	}
	return nil
}

// Scanned returns how far each broker has checked its half queue.
func (o *Observer) Scanned(ctx context.Context) (map[string]int64, error) {
	scanned := map[string]int64{}
	for addr, broker := range o.brokers {
		offset, err := broker.ConsumerOffset(ctx, remoting.ScanGroup, remoting.Queue{Topic: remoting.HalfTopic})
		if err != nil {
			return nil, err
		}
		scanned[addr] = offset
	}
	return scanned, nil
}

// Configure changes a setting on every broker.
func (o *Observer) Configure(ctx context.Context, key, value string) error {
	var err error
	for _, broker := range o.brokers {
		err = errors.Join(err, broker.Configure(ctx, key, value))
	}
	return err
}

// Close stops following.
func (o *Observer) Close() {
	o.stop()
	for _, broker := range o.brokers {
		broker.Close()
	}
	o.running.Wait()
}
