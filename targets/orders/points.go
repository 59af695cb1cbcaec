package orders

import (
	"context"
	"database/sql"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets/txlog"
)

func (s *service) startPoints(ctx context.Context) error {
	return s.consume(ctx, subscription{
		group:  s.prefix + pointsGroup,
		topic:  s.prefix + eventsTopic,
		handle: s.concurrently(ctx, s.grantPoints),
	})
}

func (s *service) grantPoints(ctx context.Context, msg *primitive.MessageExt) error {
	o, err := parseOrder(msg.Body)
	if err != nil {
		s.client.warn("skipping a message", err)
		return nil // no retry would mend it
	}
	grant := func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO points_ledger (order_no, points) VALUES (?, ?)", o.No, o.Amount)
		return err
	}
	if !s.design.noInbox { // The mistake of no-dedupe: every delivery grants.
		grant = once(pointsGroup, o.No, grant)
	}
	_, err = txlog.Transact(ctx, s.db, grant)
	return err
}

// once does work unless the consumer's inbox already has the event. The entry
// commits with the work, and a concurrent delivery waits on its key.
func once(consumer, event string, work txlog.Work) txlog.Work {
	return func(ctx context.Context, tx *sql.Tx) error {
		switch _, err := tx.ExecContext(ctx, "INSERT INTO inbox (consumer, event) VALUES (?, ?)", consumer, event); {
		case isMySQL(err, duplicateKey):
			return nil
		case err != nil:
			return err
		}
		return work(ctx, tx)
	}
}
