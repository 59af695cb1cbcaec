package remoting

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/checkback/checkback/internal/pause"
)

// Cluster has a client for a name server and for each master that it knows.
type Cluster struct {
	Names   *Client
	Brokers []*Client
}

// Connect asks a name server for its brokers.
func Connect(ctx context.Context, nameServer string, credentials Credentials) (*Cluster, error) {
	c := &Cluster{Names: NewClient(nameServer)}
	addrs, err := c.Names.Brokers(ctx)
	if err == nil && len(addrs) == 0 {
		err = errors.New("it knows no broker")
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("ask the name server %s: %w", nameServer, err)
	}
	for _, addr := range addrs {
		c.Brokers = append(c.Brokers, &Client{addr: addr, Credentials: credentials})
	}
	return c, nil
}

// Broker returns the client of the master at addr, or nil.
func (c *Cluster) Broker(addr string) *Client {
	for _, broker := range c.Brokers {
		if broker.addr == addr {
			return broker
		}
	}
	return nil
}

// EnsureTopic creates a topic on every broker unless it has a route, and waits for the route.
func (c *Cluster) EnsureTopic(ctx context.Context, topic string, queues int) error {
	route, err := c.Names.Route(ctx, topic)
	if err != nil || len(route) > 0 {
		return err
	}
	for _, broker := range c.Brokers {
		if err := broker.CreateTopic(ctx, topic, queues); err != nil {
			return fmt.Errorf("create topic %q: %w", topic, err)
		}
	}
	routed, err := pause.Until(ctx, 20*time.Millisecond, time.Minute, func() bool {
		route, _ := c.Names.Route(ctx, topic)
		return len(route) == len(c.Brokers)
	})
	if !routed && err == nil {
		err = fmt.Errorf("topic %q was created, but the name server has no route for it", topic)
	}
	return err
}

// Configure changes a setting on every broker.
func (c *Cluster) Configure(ctx context.Context, key, value string) (err error) {
	for _, broker := range c.Brokers {
		err = errors.Join(err, broker.Configure(ctx, key, value))
	}
	return err
}

// Close closes all clients.
func (c *Cluster) Close() {
	c.Names.Close()
	for _, broker := range c.Brokers {
		broker.Close()
	}
}
