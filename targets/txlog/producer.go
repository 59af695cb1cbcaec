package txlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

const (
	defaultChecks    = 1024
	maxChecks        = 65536
	defaultHeartbeat = time.Second
	// spareReaders turn away the check-backs that find every slot taken.
	spareReaders = 16
)

// Config says how a Producer reaches RocketMQ.
type Config struct {
	NameServers []string // IP:port
	Group       string
	// Topics are all that the group sends to, and they must exist. The producer
	// registers with their brokers.
	Topics []string
	// Checks is how many check-backs the listener may handle at once. Those
	// beyond it are answered unknown at once, and the broker asks again; left
	// waiting, they would pile up without limit. Zero means 1,024.
	Checks int
	// Heartbeat is how often the producer registers. Zero means every second.
	Heartbeat time.Duration
	// Options go to the client's producer: credentials, retries and so on.
	Options []producer.Option
}

func (c Config) validate() error {
	switch {
	case len(c.NameServers) == 0: // the client would ask a public host for one
		return errors.New("txlog: Config.NameServers is empty")
	case c.Group == "":
		return errors.New("txlog: Config.Group is empty")
	case len(c.Topics) == 0:
		return errors.New("txlog: Config.Topics is empty")
	case c.Checks < 0 || c.Checks > maxChecks:
		return fmt.Errorf("txlog: Config.Checks is %d, not between 0 and %d", c.Checks, maxChecks)
	case c.Heartbeat < 0:
		return fmt.Errorf("txlog: Config.Heartbeat is negative (%v)", c.Heartbeat)
	}
	return nil
}

// Producer is a running transaction producer. Unlike the client's own, it gets
// check-backs without having sent, gets them again soon after a reconnect,
// answers many at once, and survives a panic in one.
//
// The client never ends the goroutines that answer check-backs, so keep one
// Producer for the life of the process.
type Producer struct {
	client rocketmq.TransactionProducer
	close  func() error
}

// StartProducer starts a producer for any listener that is safe for concurrent
// use. It fails if a topic has no route.
func StartProducer(config Config, listener primitive.TransactionListener) (*Producer, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	checks := cmp.Or(config.Checks, defaultChecks)
	// Objects of one instance name share a connection, and all its check-backs
	// go to the first that was built.
	instance := config.Group + "-" + rand.Text()
	client, err := rocketmq.NewTransactionProducer(
		gate{listener, make(chan struct{}, checks)},
		append(slices.Clip(config.Options),
			producer.WithNsResolver(primitive.NewPassthroughResolver(slices.Clone(config.NameServers))),
			producer.WithGroupName(config.Group),
			producer.WithInstanceName(instance))...)
	if err != nil {
		return nil, fmt.Errorf("txlog: creating the producer: %w", err)
	}
	if err := client.Start(); err != nil {
		return nil, fmt.Errorf("txlog: starting the producer: %w", err)
	}
	stopHeartbeat, err := startHeartbeat(config, instance)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("txlog: registering with the brokers: %w", err), client.Shutdown())
	}
	// Each further Start adds a goroutine that answers check-backs, and cannot fail.
	for range checks + spareReaders - 1 {
		_ = client.Start()
	}
	return &Producer{client, sync.OnceValue(func() error {
		return errors.Join(stopHeartbeat(), client.Shutdown())
	})}, nil
}

// SendMessageInTransaction is the client's method. With a [Listener], call
// [Listener.Send] instead.
func (p *Producer) SendMessageInTransaction(ctx context.Context, msg *primitive.Message) (*primitive.TransactionSendResult, error) {
	return p.client.SendMessageInTransaction(ctx, msg)
}

// Close disconnects from the brokers. Let sends return first; the rest of the
// group answers for any half that is left undecided.
func (p *Producer) Close() error { return p.close() }

// gate bounds the check-backs in progress, and contains their panics.
type gate struct {
	primitive.TransactionListener
	slots chan struct{}
}

func (g gate) CheckLocalTransaction(half *primitive.MessageExt) (answer primitive.LocalTransactionState) {
	select {
	case g.slots <- struct{}{}:
	default:
		return unknown
	}
	defer func() { <-g.slots }()
	defer unknownOnPanic(&answer)
	return g.TransactionListener.CheckLocalTransaction(half)
}
