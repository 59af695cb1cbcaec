package orders

import (
	"context"
	"database/sql"
	"time"

	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/txlog"
)

// resendAfter is how long a change is left to the request that made it.
const resendAfter = 2 * time.Second

// change is one version of an order: a row of order_changes, and the body of its message.
type change struct {
	No      string `json:"orderNo"`
	Version uint64 `json:"version"`
	Status  string `json:"status"`

	group string
}

// changeShop commits each version of an order, and then sends it. The row stays
// marked until the broker has the message, so a crash in between loses nothing.
type changeShop struct {
	*service
	sender sender
}

func (s *service) startChanges(ctx context.Context) error {
	var options []producer.Option
	if !s.design.noSelector { // The mistake of no-selector: the default ignores the sharding key.
		options = append(options, producer.WithQueueSelector(producer.NewHashQueueSelector()))
	}
	// On the consumer's connection, which must stay open through a handover: see share.
	sender, err := s.startSender(ctx, historyGroup, options...)
	if err != nil {
		return err
	}
	shop := &changeShop{s, sender}
	s.routes.Handle("POST /orders", placeOrder(shop.place))
	s.route("pay", shop.act(targets.Pay))
	s.route("refund", shop.act(targets.Refund))
	s.background(func() {
		for pause.For(ctx, resendAfter/2) == nil {
			if err := shop.resend(ctx); err != nil {
				s.client.warn("resending changes", err)
			}
		}
	})
	return nil
}

func (s *changeShop) place(ctx context.Context, o order) error {
	_, err := txlog.Transact(ctx, s.db, func(ctx context.Context, tx *sql.Tx) error {
		if err := o.insert(ctx, tx, ""); err != nil {
			return err
		}
		return noteChange(o.No, o.group)(ctx, tx, targets.NewOrder(0))
	})
	return s.announce(ctx, o.No, err)
}

func (s *changeShop) act(action targets.OrderAction) func(ctx context.Context, no, group string) error {
	return func(ctx context.Context, no, group string) error {
		return s.announce(ctx, no, s.step(ctx, no, action, noteChange(no, group)))
	}
}

func noteChange(no, group string) consequence {
	return func(ctx context.Context, tx *sql.Tx, o targets.Order) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO order_changes (order_no, version, status, message_group, unsent_since) VALUES (?, ?, ?, ?, ?)",
			no, o.Version, status(o.State), group, time.Now().UnixMilli())
		return err
	}
}

// announce sends what a transaction with this result committed, and returns the
// result: a change that cannot be sent now stands all the same.
func (s *changeShop) announce(ctx context.Context, no string, result error) error {
	if result == nil {
		if err := s.publish(ctx, no); err != nil {
			s.client.warn("sending a change", err)
		}
	}
	return result
}

// publish sends an order's unsent changes, each only once the broker has the
// one before. Two calls at once may repeat a version, but none overtakes.
func (s *changeShop) publish(ctx context.Context, no string) error {
	unsent, err := queryAll(ctx, s.db, func(c *change) []any { return []any{&c.No, &c.Version, &c.Status, &c.group} },
		"SELECT order_no, version, status, message_group FROM order_changes WHERE order_no = ? AND unsent_since IS NOT NULL ORDER BY version", no)
	if err != nil {
		return err
	}
	for _, c := range unsent {
		if err := s.sender.send(ctx, s.message(changesTopic, no, c).WithShardingKey(c.group)); err != nil {
			return err
		}
		if _, err := s.db.ExecContext(ctx, "UPDATE order_changes SET unsent_since = NULL WHERE order_no = ? AND version = ?", no, c.Version); err != nil {
			return err
		}
	}
	return nil
}

// resend publishes what a crash or a failed send left behind.
func (s *changeShop) resend(ctx context.Context) error {
	numbers, err := queryAll(ctx, s.db, func(no *string) []any { return []any{no} },
		"SELECT order_no FROM order_changes WHERE unsent_since < ? ORDER BY unsent_since LIMIT ?", time.Now().Add(-resendAfter).UnixMilli(), relayBatch)
	for i := 0; err == nil && i < len(numbers); i++ {
		err = s.publish(ctx, numbers[i])
	}
	return err
}
