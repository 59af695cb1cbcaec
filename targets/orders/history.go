package orders

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"golang.org/x/sync/errgroup"

	"github.com/checkback/checkback/targets/txlog"
)

const poolWorkers = 16

// errNotAChange marks a message that no retry would mend.
var errNotAChange = errors.New("not a change of an order")

// takeChange returns nil once a change is dealt with, and may be acknowledged.
type takeChange func(context.Context, change) error

// startHistory starts the consumer that copies changes to order_history.
func (s *service) startHistory(ctx context.Context) error {
	history := orderHistory{s.db}
	take := newSequencer(history, gapLimit).take
	if s.design.trustsQueue {
		take = history.apply
	}
	if s.design.pooled {
		take = inPool(ctx, take)
	}
	return s.consume(ctx, subscription{
		group:   s.prefix + historyGroup,
		topic:   s.prefix + changesTopic,
		handle:  s.inOrder(ctx, take),
		orderly: true,
	})
}

// inOrder turns take into a handler that holds up its queue on an error.
func (s *service) inOrder(ctx context.Context, take takeChange) handler {
	return func(delivery context.Context, msgs ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
		defer cancel()
		for _, msg := range msgs {
			c, err := parseChange(msg.Body)
			if err == nil {
				err = take(ctx, c)
			}
			if errors.Is(err, errNotAChange) {
				s.client.warn("skipping a message", err)
			} else if err != nil {
				s.client.warn("applying a change", err)
				return s.tryAgain(delivery), nil
			}
		}
		return consumer.ConsumeSuccess, nil
	}
}

func (s *service) tryAgain(delivery context.Context) consumer.ConsumeResult {
	if s.design.retriesLater { // The mistake of retry-later: an orderly consumer takes this to mean "go on".
		return consumer.ConsumeRetryLater
	}
	if options, ok := primitive.GetOrderlyCtx(delivery); ok {
		options.SuspendCurrentQueueTimeMillis = int(failurePause.Milliseconds())
	}
	return consumer.SuspendCurrentQueueAMoment
}

// inPool has the mistake of thread-pool: changes start in order, but end in any.
func inPool(ctx context.Context, take takeChange) takeChange {
	var pool errgroup.Group
	pool.SetLimit(poolWorkers)
	return func(_ context.Context, c change) error {
		pool.Go(func() error {
			return persist(ctx, "applying a change", func(ctx context.Context) error { return take(ctx, c) })
		})
		return nil
	}
}

func parseChange(body []byte) (c change, err error) {
	if json.Unmarshal(body, &c) != nil || !orderNumber.MatchString(c.No) || c.Version == 0 || c.Version >= 1<<63 || len(c.Status) > 16 {
		return change{}, fmt.Errorf("%w: %.100q", errNotAChange, body)
	}
	return c, nil
}

// orderHistory is the consumer's side of the database. It applies a change once,
// and by itself knows nothing of order.
type orderHistory struct{ db *sql.DB }

func (h orderHistory) apply(ctx context.Context, c change) error {
	_, err := h.insert(ctx, c, false)
	return err
}

func (h orderHistory) insert(ctx context.Context, c change, reconciled bool) (first bool, err error) {
	_, err = txlog.Transact(ctx, h.db, once(historyGroup, fmt.Sprintf("%s#%d", c.No, c.Version), func(ctx context.Context, tx *sql.Tx) error {
		first = true
		_, err := tx.ExecContext(ctx, "INSERT INTO order_history (order_no, version, status, reconciled) VALUES (?, ?, ?, ?)", c.No, c.Version, c.Status, reconciled)
		return err
	}))
	return first && err == nil, err
}

func (h orderHistory) next(ctx context.Context, no string) (version uint64, err error) {
	err = h.db.QueryRowContext(ctx, "SELECT COALESCE(MAX(version), 0) + 1 FROM order_history WHERE order_no = ?", no).Scan(&version)
	return version, err
}

func (h orderHistory) reconcile(ctx context.Context, no string, version uint64) error {
	c := change{No: no, Version: version}
	err := h.db.QueryRowContext(ctx, "SELECT status FROM order_changes WHERE order_no = ? AND version = ?", no, version).Scan(&c.Status)
	if errors.Is(err, sql.ErrNoRows) { // a change commits before it is sent, and its row stays
		return fmt.Errorf("%w: %s never had a version %d", errNotAChange, no, version)
	}
	if err != nil {
		return err
	}
	first, err := h.insert(ctx, c, true)
	if first {
		slog.Info("reconciled a gap from the database", "order", no, "version", version)
	}
	return err
}
