package txlog

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/targets"
)

// fenceAttempts bounds the retries of a batch that meets locks. Each retry
// leaves out the keys that were locked, so a second one is already rare.
const fenceAttempts = 5

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// row is a row of the table, less its key.
type row struct {
	state   string
	written int64
}

// read returns the records of keys. The horizon is read in the same snapshot:
// Prune raises it before it deletes, so a fence that stands where a commit
// record was pruned is always seen to be below it.
func (l *Log) read(ctx context.Context, conn *sql.Conn, keys []string) (records, error) {
	rows, err := l.rows(ctx, conn, append(slices.Clip(keys), horizonKey))
	if err != nil {
		return nil, err
	}
	horizon := timePrefix(time.Unix(rows[horizonKey].written, 0))
	found := make(records, len(rows))
	for key, r := range rows {
		switch {
		case r.state == "committed":
			found[key] = targets.Committed
		case r.state == "fenced" && key >= horizon:
			found[key] = targets.Fenced
		}
	}
	return found, nil
}

// fence takes the free ones among keys, and returns the records of all.
func (l *Log) fence(ctx context.Context, conn *sql.Conn, keys []string) (records, error) {
	free := keys
	for attempt := 0; attempt < fenceAttempts && len(free) > 0; attempt++ {
		err := l.take(ctx, conn, free)
		if err == nil {
			break
		}
		if !isMySQL(err, lockNotFree, deadlock) {
			return nil, err
		}
		if free, err = l.unwritten(ctx, conn, free); err != nil {
			return nil, err
		}
	}
	return l.read(ctx, conn, keys)
}

// take inserts a fence for each key that has no row, or fails at once if an
// open transaction holds any of them. A plain INSERT would wait for that
// transaction. Under REPEATABLE READ the locking read also holds each gap until
// the insert, so no transaction can slip in between. It is one statement, so a
// client that hangs cannot leave those gaps locked.
func (l *Log) take(ctx context.Context, conn *sql.Conn, keys []string) error {
	wanted := "SELECT CAST(? AS BINARY) AS id" + strings.Repeat(" UNION ALL SELECT CAST(? AS BINARY)", len(keys)-1)
	_, err := conn.ExecContext(ctx, "INSERT IGNORE INTO "+l.table+" (id, state, written) "+
		"SELECT wanted.id, 'fenced', UNIX_TIMESTAMP() FROM ("+wanted+") AS wanted "+
		"LEFT JOIN "+l.table+" AS taken FORCE INDEX (PRIMARY) ON taken.id = wanted.id "+
		"WHERE taken.id IS NULL FOR SHARE OF taken NOWAIT", arguments(keys)...)
	return err
}

// unwritten returns the keys that have no row, not even an uncommitted one. The
// dirty read only chooses what to try; no answer rests on it.
func (l *Log) unwritten(ctx context.Context, conn *sql.Conn, keys []string) ([]string, error) {
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadUncommitted, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	rows, err := l.rows(ctx, tx, keys)
	if err != nil {
		_ = tx.Rollback() // the batcher discards the connection
		return nil, err
	}
	written := func(key string) bool { _, ok := rows[key]; return ok }
	return slices.DeleteFunc(slices.Clone(keys), written), tx.Rollback()
}

func (l *Log) rows(ctx context.Context, q querier, keys []string) (map[string]row, error) {
	result, err := q.QueryContext(ctx, "SELECT id, state, written FROM "+l.table+
		" WHERE id IN (?"+strings.Repeat(",?", len(keys)-1)+")", arguments(keys)...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = result.Close() }()
	rows := make(map[string]row, len(keys))
	for result.Next() {
		var (
			key string
			r   row
		)
		if err := result.Scan(&key, &r.state, &r.written); err != nil {
			return nil, err
		}
		rows[key] = r
	}
	return rows, result.Err()
}

// arguments passes keys as bytes, which no character set converts.
func arguments(keys []string) []any {
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = []byte(key)
	}
	return args
}
