package txlog

import (
	"context"
	"fmt"
	"time"
)

const (
	// MinKeep is the shortest time for which Prune keeps rows.
	MinKeep = time.Hour
	// maxDelay is the longest that a transaction may take from Stamp to its
	// record. It is far below MinKeep, so a fence outlives what it fences.
	maxDelay = 5 * time.Minute
	// horizonKey names the row whose time says how far the log has been pruned.
	// It sorts after every key.
	horizonKey = "horizon"
	pruneBatch = 1000
)

// Prune deletes the rows that are older than keep, in short statements, and
// returns their number. It may run at any time, in several processes at once.
//
// No value of keep can cause a wrong answer: a check-back for a pruned
// transaction is answered unknown. To leave no message undecided, keep rows for
// longer than the broker keeps halves, which is 72 hours by default.
func (l *Log) Prune(ctx context.Context, keep time.Duration) (deleted int64, err error) {
	if keep < MinKeep {
		return 0, fmt.Errorf("txlog: rows must be kept for at least %v, not %v", MinKeep, keep)
	}
	var now int64
	if err := l.db.QueryRowContext(ctx, "SELECT UNIX_TIMESTAMP()").Scan(&now); err != nil {
		return 0, fmt.Errorf("txlog: reading the database's clock: %w", err)
	}
	horizon := max(0, now-int64(keep/time.Second))
	_, err = l.db.ExecContext(ctx, "INSERT INTO "+l.table+" (id, state, written) VALUES (?, 'horizon', ?) "+
		"ON DUPLICATE KEY UPDATE written = GREATEST(written, ?)", horizonKey, horizon, horizon)
	if err != nil {
		return 0, fmt.Errorf("txlog: raising the horizon: %w", err)
	}
	// A key has the producer's time and a row the database's. Both must be old,
	// so that a producer with a slow clock does not lose a fence early.
	for {
		result, err := l.db.ExecContext(ctx, "DELETE FROM "+l.table+" WHERE id < ? AND written < ? ORDER BY id LIMIT ?",
			timePrefix(time.Unix(horizon, 0)), horizon, pruneBatch)
		if err != nil {
			return deleted, fmt.Errorf("txlog: pruning: %w", err)
		}
		n, err := result.RowsAffected()
		deleted += n
		if err != nil || n < pruneBatch {
			return deleted, err
		}
	}
}
