package orders

import (
	"context"
	"database/sql"
	"fmt"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/checkback/checkback/targets/txlog"
)

// plainShop places orders with plain messages.
type plainShop struct {
	*service
	producer rocketmq.Producer
}

func (s *service) startPlain(ctx context.Context) (placeOrder, error) {
	p, err := rocketmq.NewProducer(
		producer.WithNsResolver(s.resolver()),
		producer.WithGroupName(s.prefix+producerGroup),
		producer.WithInstanceName(s.clientName(producerGroup)))
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the producer: %w", err)
	}
	s.onStop(ctx, p.Shutdown)
	shop := &plainShop{s, p}
	if s.design.relays {
		s.background(func() { shop.relay(ctx) })
	}
	return s.design.plain(shop), nil
}

// sendBeforeCommit announces an order that may never exist.
func sendBeforeCommit(s *plainShop) placeOrder {
	return func(ctx context.Context, o order) error {
		if err := s.send(ctx, o); err != nil {
			return err
		}
		return s.store(ctx, o)
	}
}

// sendAfterCommit stays silent about an order if anything fails after MySQL commits.
func sendAfterCommit(s *plainShop) placeOrder {
	return func(ctx context.Context, o order) error {
		if err := s.store(ctx, o); err != nil {
			return err
		}
		return s.send(ctx, o)
	}
}

func (s *plainShop) store(ctx context.Context, o order) error {
	_, err := txlog.Transact(ctx, s.db, func(ctx context.Context, tx *sql.Tx) error {
		return o.insert(ctx, tx, "")
	})
	return err
}

func (s *plainShop) send(ctx context.Context, o order) error {
	// On an expired deadline the client closes the connection that all sends share.
	result, err := s.producer.SendSync(context.WithoutCancel(ctx), s.announcement(o))
	if err == nil && result.Status != primitive.SendOK {
		return fmt.Errorf("the broker did not store the message safely (send status %d)", result.Status)
	}
	return err
}
