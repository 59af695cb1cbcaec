package orders

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets"
)

const (
	payWithin = 5 * time.Second
	// timeoutLevel is the broker's delay level of that length.
	timeoutLevel = 2
)

// timeout is the body of the message that closes an order.
type timeout struct {
	No  string `json:"orderNo"`
	Due int64  `json:"due"`
}

// startTimeouts takes payments and closes expired orders. It returns place with
// a timer set first, so that no failure can leave an order without one.
func (s *service) startTimeouts(ctx context.Context, place placeOrder) (placeOrder, error) {
	timers, err := s.startSender(ctx, "order-timers")
	if err != nil {
		return nil, err
	}
	s.route("pay", func(ctx context.Context, no, _ string) error { return s.step(ctx, no, targets.Pay, nil) })
	timed := func(ctx context.Context, o order) error {
		o.due = time.Now().Add(payWithin).UnixMilli()
		if err := timers.send(ctx, s.timer(timeout{o.No, o.due})); err != nil {
			return fmt.Errorf("setting the timer: %w", err)
		}
		return place(ctx, o)
	}
	return timed, s.consume(ctx, subscription{
		group:  s.prefix + closerGroup,
		topic:  s.prefix + timeoutTopic,
		handle: s.concurrently(ctx, s.closeOrder),
	})
}

// timer uses a delay level for half of the orders, and a timer message for the rest.
func (s *service) timer(t timeout) *primitive.Message {
	msg, due := s.message(timeoutTopic, t.No, t), time.UnixMilli(t.Due)
	if crc32.ChecksumIEEE([]byte(t.No))%2 == 0 {
		return msg.WithDelayTimeLevel(timeoutLevel)
	}
	if s.design.dueInSeconds { // The mistake of seconds-as-millis: a time in 1970.
		due = time.UnixMilli(due.Unix())
	}
	return msg.WithDelayTimestamp(due)
}

func (s *service) closeOrder(ctx context.Context, msg *primitive.MessageExt) error {
	var t timeout
	if err := json.Unmarshal(msg.Body, &t); err != nil || !orderNumber.MatchString(t.No) {
		s.client.warn("skipping a message", fmt.Errorf("not a timeout: %.100q", msg.Body))
		return nil // no retry would mend it
	}
	if time.Now().UnixMilli() < t.Due {
		return errNotYet // and its order may still be inserted
	}
	err := s.step(ctx, t.No, targets.Expire, func(ctx context.Context, tx *sql.Tx, _ targets.Order) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO stock_log (order_no, action) VALUES (?, 'RELEASE')", t.No)
		return err
	})
	if errors.Is(err, errRefused) || errors.Is(err, errNoOrder) {
		return nil // paid, closed before, or never placed
	}
	return err
}
