package txlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/checkback/checkback/targets"
)

// ErrFenced means that a transaction began too late: the broker has been, or
// may have been, told to roll its message back. Nothing was written, and the
// operation can be sent again.
var ErrFenced = errors.New("txlog: the transaction began too late and was fenced")

// MySQL's error numbers.
const (
	duplicateKey = 1062
	deadlock     = 1213
	lockNotFree  = 3572
	idleTooLong  = 4031
)

// reserved is how many of the pool's connections a Log keeps for check-backs.
const reserved = 2

var tableName = regexp.MustCompile(`^[A-Za-z0-9_]{1,64}$`)

// Log is a transaction log in a MySQL table. It is safe for concurrent use,
// and serves concurrent calls of Read and of Fence in batches.
type Log struct {
	db            *sql.DB
	table         string // quoted
	reads, fences *batcher
}

var _ Store = (*Log)(nil)

// CreateTable creates a log's table unless it exists.
func CreateTable(ctx context.Context, db *sql.DB, table string) error {
	quoted, err := quote(table)
	if err != nil {
		return err
	}
	// Binary keys: a collation would take "a" and "A" for one transaction.
	_, err = db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+quoted+` (
		id      VARBINARY(255) NOT NULL PRIMARY KEY,
		state   ENUM('committed', 'fenced', 'horizon') NOT NULL,
		written BIGINT NOT NULL
	) ENGINE = InnoDB`)
	if err != nil {
		return fmt.Errorf("txlog: creating table %s: %w", table, err)
	}
	return nil
}

// Open returns the log in the given table. db must lead to the primary that
// holds the business tables. The log keeps two of its connections until Close,
// so that check-backs are answered while transactions exhaust the pool.
func Open(ctx context.Context, db *sql.DB, table string) (*Log, error) {
	quoted, err := quote(table)
	if err != nil {
		return nil, err
	}
	if err := checkDatabase(ctx, db, quoted); err != nil {
		return nil, fmt.Errorf("txlog: opening table %s: %w", table, err)
	}
	l := &Log{db: db, table: quoted}
	if l.reads, err = startBatcher(ctx, db, l.read); err != nil {
		return nil, err
	}
	if l.fences, err = startBatcher(ctx, db, l.fence); err != nil {
		l.reads.close()
		return nil, err
	}
	return l, nil
}

// checkDatabase refuses settings under which a read would prove nothing.
func checkDatabase(ctx context.Context, db *sql.DB, table string) error {
	if size := db.Stats().MaxOpenConnections; size > 0 && size <= reserved {
		return fmt.Errorf("the pool has %d connections, and check-backs alone keep %d", size, reserved)
	}
	var (
		autocommit bool
		isolation  string
		none       int
	)
	err := db.QueryRowContext(ctx, "SELECT @@autocommit, @@transaction_isolation, "+
		"(SELECT COUNT(written) FROM "+table+" WHERE id = '' AND state = 'fenced')").Scan(&autocommit, &isolation, &none)
	switch {
	case err != nil:
		return err
	case !autocommit:
		return errors.New("autocommit is off, so a fence would not be committed; turn it on")
	case isolation == "READ-UNCOMMITTED":
		return errors.New("READ UNCOMMITTED would show open transactions as committed; use a stricter level")
	}
	return nil
}

// Close gives the log's connections back to the pool. Later calls of Read and
// Fence fail.
func (l *Log) Close() {
	l.reads.close()
	l.fences.close()
}

// Run writes the record of key and then does work, in one transaction. The
// results are those of [Transact].
func (l *Log) Run(ctx context.Context, key string, work Work) (targets.Decision, error) {
	stamped, err := keyTime(key)
	if err != nil {
		return targets.Rollback, err
	}
	return Transact(ctx, l.db, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO "+l.table+" (id, state, written) VALUES (?, 'committed', UNIX_TIMESTAMP())", []byte(key))
		switch {
		case isMySQL(err, duplicateKey):
			return ErrFenced
		case err != nil:
			return fmt.Errorf("txlog: writing the record: %w", err)
		case time.Since(stamped) > maxDelay:
			return ErrFenced // the key may be free only because its fence was pruned
		}
		return work(ctx, tx)
	})
}

// Read returns the committed record of key.
func (l *Log) Read(ctx context.Context, key string) (targets.Record, error) {
	return l.reads.ask(ctx, key)
}

// Fence takes key if it is free and returns the record that then stands. It
// returns NoRecord, without waiting, while an open transaction holds the key,
// and for a key so old that its record may have been pruned.
func (l *Log) Fence(ctx context.Context, key string) (targets.Record, error) {
	return l.fences.ask(ctx, key)
}

func quote(table string) (string, error) {
	if !tableName.MatchString(table) {
		return "", fmt.Errorf("txlog: table name %q must be 1 to 64 letters, digits or underscores", table)
	}
	return "`" + table + "`", nil
}

func isMySQL(err error, numbers ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, refusal.Number)
}
