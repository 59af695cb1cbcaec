package orders

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/targets/txlog"
)

const (
	relayBatch = 128 // all sent at once
	relayPause = 25 * time.Millisecond
)

// throughOutbox commits the message with the order, as a row, and leaves
// sending to the relay.
func throughOutbox(s *plainShop) placeOrder {
	return func(ctx context.Context, o order) error {
		_, err := txlog.Transact(ctx, s.db, func(ctx context.Context, tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, "INSERT INTO outbox (order_no, amount) VALUES (?, ?)", o.No, o.Amount); err != nil {
				return err
			}
			return o.insert(ctx, tx, "")
		})
		return err
	}
}

// relay empties the outbox until ctx ends. It keeps no cursor, because rows do
// not commit in the order of their numbers.
func (s *plainShop) relay(ctx context.Context) {
	for ctx.Err() == nil {
		switch sent, err := s.relayOnce(ctx); {
		case err != nil:
			s.client.warn("relaying the outbox", err)
			_ = pause.For(ctx, retryPause)
		case sent < relayBatch:
			_ = pause.For(ctx, relayPause)
		}
	}
}

// relayOnce deletes a row only once the broker has its message, so a crash
// sends it again. The row locks keep other instances from doing so as a rule.
func (s *plainShop) relayOnce(ctx context.Context) (int, error) {
	var waiting bool
	if err := s.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM outbox)").Scan(&waiting); err != nil || !waiting {
		return 0, err
	}
	// READ COMMITTED locks no gaps, so new orders do not wait for the relay.
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	due, err := claimOutbox(ctx, tx)
	if err != nil {
		return 0, err
	}
	sent, sendErr := s.sendAll(ctx, due)
	if len(sent) == 0 {
		return 0, sendErr
	}
	// A scan of the table would wait for the rows of open transactions.
	_, err = tx.ExecContext(ctx, "DELETE outbox FROM outbox FORCE INDEX (PRIMARY) WHERE seq IN (?"+strings.Repeat(",?", len(sent)-1)+")", sent...)
	if err != nil {
		return 0, err
	}
	return len(sent), errors.Join(sendErr, tx.Commit())
}

// claimOutbox locks the oldest free rows and returns them by number.
func claimOutbox(ctx context.Context, tx *sql.Tx) (map[int64]order, error) {
	rows, err := tx.QueryContext(ctx, "SELECT seq, order_no, amount FROM outbox ORDER BY seq LIMIT ? FOR UPDATE SKIP LOCKED", relayBatch)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	due := map[int64]order{}
	for rows.Next() {
		var (
			seq int64
			o   order
		)
		if err := rows.Scan(&seq, &o.No, &o.Amount); err != nil {
			return nil, err
		}
		due[seq] = o
	}
	return due, rows.Err()
}

// sendAll returns the numbers of the rows that the broker acknowledged, as
// arguments for a statement, and one of the errors.
func (s *plainShop) sendAll(ctx context.Context, due map[int64]order) (sent []any, failure error) {
	var (
		sends sync.WaitGroup
		mu    sync.Mutex
	)
	for seq, o := range due {
		sends.Go(func() {
			err := s.send(ctx, o)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failure = err
				return
			}
			sent = append(sent, seq)
		})
	}
	sends.Wait()
	return sent, failure
}
