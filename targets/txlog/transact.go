package txlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/checkback/checkback/targets"
)

// Work is the business part of a transaction. It must return every error that
// a statement gives it, because MySQL may have rolled back already. It must not
// end the transaction, nor run statements that commit implicitly.
type Work func(ctx context.Context, tx *sql.Tx) error

// ErrInDoubt marks an error after which the transaction may have committed.
// The message will follow the transaction either way.
var ErrInDoubt = errors.New("txlog: the transaction may or may not have committed")

// Transact runs work in one transaction and says what the broker may be told.
// A failure before COMMIT gives Rollback. Any error from COMMIT itself gives
// Unknown and ErrInDoubt, since only the reply may have been lost.
func Transact(ctx context.Context, db *sql.DB, work Work) (targets.Decision, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return targets.Rollback, err
	}
	defer func() { _ = tx.Rollback() }() // for a panic in work
	if err := work(ctx, tx); err != nil {
		if errors.Is(tx.Rollback(), sql.ErrTxDone) && ctx.Err() == nil {
			return targets.Unknown, fmt.Errorf("%w: the work ended it: %w", ErrInDoubt, err)
		}
		return targets.Rollback, err
	}
	if err := tx.Commit(); err != nil {
		return targets.Unknown, fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	return targets.Commit, nil
}
