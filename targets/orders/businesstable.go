package orders

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/txlog"
)

// ordersAsLog needs no log table: the order's row is the record, and a row with
// the status FENCED is the fence. That is sound as long as no row is ever
// deleted. Its price is that a fenced order number cannot be used again.
type ordersAsLog struct{ db *sql.DB }

// A row that another attempt wrote shuts this one out as surely as a fence.
const readOrder = "SELECT status <> 'FENCED' AND tx_key = ? FROM orders WHERE order_no = ?"

// Run relies on work to insert the order, which takes the key.
func (l ordersAsLog) Run(ctx context.Context, _ string, work txlog.Work) (targets.Decision, error) {
	return txlog.Transact(ctx, l.db, work)
}

func (l ordersAsLog) Read(ctx context.Context, key string) (targets.Record, error) {
	return scanRecord(l.db.QueryRowContext(ctx, readOrder, key, txlog.BusinessKey(key)))
}

func (l ordersAsLog) Fence(ctx context.Context, key string) (targets.Record, error) {
	no := txlog.BusinessKey(key)
	if !orderNumber.MatchString(no) {
		return targets.NoRecord, fmt.Errorf("key %q names no order", key)
	}
	record, err := scanRecord(l.db.QueryRowContext(ctx, readOrder+" FOR SHARE NOWAIT", key, no))
	if isMySQL(err, lockNotFree) {
		return targets.NoRecord, nil
	}
	if err != nil || record != targets.NoRecord {
		return record, err
	}
	// A transaction that begins just now makes this one check-back wait, until its deadline at most.
	_, err = l.db.ExecContext(ctx, "INSERT IGNORE INTO orders (order_no, amount, status, tx_key) VALUES (?, 0, 'FENCED', ?)", no, key)
	if err != nil {
		return targets.NoRecord, err
	}
	return l.Read(ctx, key)
}
