// Package shop stands for your own code. Only its tests use checkback's suites
// and containers.
package shop

import (
	"context"
	"database/sql"
	"fmt"
)

// Schema lists the statements that create the shop's tables.
var Schema = []string{
	"CREATE TABLE points_inbox (order_no VARCHAR(64) PRIMARY KEY)",
	"CREATE TABLE points_ledger (order_no VARCHAR(64) NOT NULL, points INT NOT NULL)",
}

// AddPoints adds an order's points once, however often it is called.
func AddPoints(ctx context.Context, db *sql.DB, orderNo string, points int) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	result, err := tx.ExecContext(ctx, "INSERT IGNORE INTO points_inbox VALUES (?)", orderNo)
	if err != nil {
		return fmt.Errorf("claim order %s: %w", orderNo, err)
	}
	if claimed, err := result.RowsAffected(); err != nil || claimed == 0 {
		return err
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO points_ledger VALUES (?, ?)", orderNo, points); err != nil {
		return fmt.Errorf("add the points of order %s: %w", orderNo, err)
	}
	return tx.Commit()
}
