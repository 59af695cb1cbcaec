// Package observer reads the brokers on connections of its own, which no
// fault touches. It is the ground truth for what RocketMQ holds.
package observer

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/ledger"
)

const (
	scheduleTopic = "SCHEDULE_TOPIC_XXXX"
	delayLevels   = 18
)

// Observer follows the declared topics and the broker's own, and tells a ledger.
type Observer struct {
	ledger  *ledger.Ledger
	cluster *remoting.Cluster
	feeds   []*feed
	stop    context.CancelFunc
	follow  func(*feed)
	running sync.WaitGroup
	onCheck atomic.Pointer[func(id string, n int)]

	mu            sync.Mutex
	discards      []discard
	everDiscarded map[*ledger.Half]bool
	retries       map[string]int64 // the run's redeliveries that brokers have scheduled, by retry topic
	registered    map[string]bool
}

// Start begins to follow the queues from their present ends. The declared topics must exist.
func Start(ctx context.Context, cluster *remoting.Cluster, l *ledger.Ledger) (*Observer, error) {
	o := &Observer{
		ledger: l, cluster: cluster,
		retries: map[string]int64{}, registered: map[string]bool{}, everDiscarded: map[*ledger.Half]bool{},
	}
	if err := o.addFeeds(ctx); err != nil {
		return nil, err
	}
	for _, f := range o.feeds {
		end, err := f.broker.MaxOffset(ctx, f.queue)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", f.queue.Topic, err)
		}
		f.next.Store(end)
	}
	ctx, o.stop = context.WithCancel(context.WithoutCancel(ctx))
	o.follow = func(f *feed) {
		if f.live {
			o.running.Go(func() { f.follow(ctx) })
		}
	}
	for _, f := range o.feeds {
		o.follow(f)
	}
	o.running.Go(func() { o.watchProducers(ctx) })
	return o, nil
}

// Refresh follows, from their starts, any queues that the topics have gained. A
// service may set their number itself.
func (o *Observer) Refresh(ctx context.Context) error {
	known := len(o.feeds)
	err := o.addFeeds(ctx)
	for _, f := range o.feeds[known:] {
		o.follow(f)
	}
	return err
}

func (o *Observer) addFeeds(ctx context.Context) error {
	add := func(broker *remoting.Client, topic string, queues int, live bool, each func(string, *remoting.Message) bool) {
		for id := range queues {
			queue := remoting.Queue{Topic: topic, ID: id}
			if !slices.ContainsFunc(o.feeds, func(f *feed) bool { return f.broker == broker && f.queue == queue }) {
				o.feeds = append(o.feeds, &feed{broker: broker, queue: queue, live: live, each: each})
			}
		}
	}
	// The half queue comes first: what a decision on a half leads to is in the others.
	for _, broker := range o.cluster.Brokers {
		add(broker, remoting.HalfTopic, 1, o.ledger.Sharded, o.queued)
		add(broker, remoting.DiscardTopic, 1, true, o.discarded)
		add(broker, scheduleTopic, delayLevels, false, o.scheduled)
	}
	for _, spec := range o.ledger.Messages {
		route, err := o.cluster.Names.Route(ctx, spec.Topic)
		if err != nil {
			return err
		}
		if len(route) == 0 && o.follow == nil { // later, it means that a broker is registering again
			return fmt.Errorf("topic %q does not exist", spec.Topic)
		}
		for _, queues := range route {
			broker := o.cluster.Broker(queues.Addr)
			if broker == nil {
				return fmt.Errorf("broker %s has queues of topic %q, but no master", queues.Broker, spec.Topic)
			}
			add(broker, spec.Topic, queues.Count, true, o.ledger.Delivered)
			for _, c := range spec.Consumers {
				add(broker, remoting.RetryPrefix+c.Group, 1, false, o.retried)
			}
		}
	}
	return nil
}

func (o *Observer) queued(broker string, m *remoting.Message) bool {
	o.ledger.Queued(broker, m)
	o.tellOfCheck(m)
	return false // no consumer has to acknowledge it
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
	for _, broker := range o.cluster.Brokers {
		offset, err := broker.ConsumerOffset(ctx, remoting.ScanGroup, remoting.Queue{Topic: remoting.HalfTopic})
		if err != nil {
			return nil, err
		}
		scanned[broker.Addr()] = offset
	}
	return scanned, nil
}

// Close stops following.
func (o *Observer) Close() {
	o.stop()
	o.running.Wait()
}
