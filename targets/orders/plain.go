package orders

import (
	"context"
	"database/sql"

	"github.com/checkback/checkback/targets/txlog"
)

// plainShop places orders with plain messages.
type plainShop struct {
	*service
	sender sender
}

func (s *service) startPlain(ctx context.Context) (placeOrder, error) {
	p, err := s.startSender(ctx, producerGroup)
	if err != nil {
		return nil, err
	}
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
	return s.sender.send(ctx, s.announcement(o))
}
