package orders

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/checkback/checkback/targets/txlog"
)

const (
	poolSize = 128
	logTable = "tx_log"
	// transactionTimeout outlasts any commit that a fault holds.
	transactionTimeout = time.Minute
)

// Each statement may run in several instances at once.
var schema = []string{
	`CREATE TABLE IF NOT EXISTS orders (
		order_no VARCHAR(64) COLLATE ascii_bin NOT NULL PRIMARY KEY,
		amount   INT NOT NULL,
		status   VARCHAR(16) NOT NULL,
		tx_key   VARBINARY(255) NOT NULL,
		version  BIGINT NOT NULL DEFAULT 1,
		due      BIGINT NOT NULL DEFAULT 0)`,
	`CREATE TABLE IF NOT EXISTS outbox (
		seq      BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
		order_no VARCHAR(64) COLLATE ascii_bin NOT NULL,
		amount   INT NOT NULL)`,
	`CREATE TABLE IF NOT EXISTS inbox (
		consumer VARCHAR(64) COLLATE ascii_bin NOT NULL,
		event    VARCHAR(96) COLLATE ascii_bin NOT NULL,
		PRIMARY KEY (consumer, event))`,
	// No unique key on the order: only the inbox prevents a second grant.
	`CREATE TABLE IF NOT EXISTS points_ledger (
		seq      BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
		order_no VARCHAR(64) COLLATE ascii_bin NOT NULL,
		points   INT NOT NULL)`,
}

// The tables of effects have no unique key on the order here either.
var workloadSchema = map[Workload][]string{
	Delayed: {
		`CREATE TABLE IF NOT EXISTS stock_log (
			seq      BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
			order_no VARCHAR(64) COLLATE ascii_bin NOT NULL,
			action   VARCHAR(16) NOT NULL)`,
	},
	Ordered: {
		`CREATE TABLE IF NOT EXISTS order_changes (
			order_no      VARCHAR(64) COLLATE ascii_bin NOT NULL,
			version       BIGINT NOT NULL,
			status        VARCHAR(16) NOT NULL,
			message_group VARCHAR(128) COLLATE ascii_bin NOT NULL,
			unsent_since  BIGINT,
			PRIMARY KEY (order_no, version), KEY (unsent_since))`,
		`CREATE TABLE IF NOT EXISTS order_history (
			seq        BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
			order_no   VARCHAR(64) COLLATE ascii_bin NOT NULL,
			version    BIGINT NOT NULL,
			status     VARCHAR(16) NOT NULL,
			reconciled BOOLEAN NOT NULL,
			KEY (order_no, version))`,
	},
}

func (s *service) startDatabase(ctx context.Context) (err error) {
	if s.db, err = s.openPool(ctx, s.mysql); err != nil {
		return err
	}
	return persist(ctx, "creating the tables", func(ctx context.Context) error {
		for _, statement := range slices.Concat(schema, workloadSchema[s.workload]) {
			if _, err := s.db.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return txlog.CreateTable(ctx, s.db, logTable)
	})
}

// openPool connects only on first use.
func (s *service) openPool(ctx context.Context, address string) (*sql.DB, error) {
	c := mysql.NewConfig()
	c.Net, c.Addr, c.DBName, c.User, c.Passwd = "tcp", address, s.database, s.user, s.password
	c.InterpolateParams = true // one round trip for a statement, not three
	c.Timeout = 3 * time.Second
	c.ReadTimeout = transactionTimeout // COMMIT heeds no context
	c.Logger = &mysql.NopLogger{}      // its errors reach the callers anyway
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, fmt.Errorf("configuring MySQL at %s: %w", address, err)
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	s.onStop(ctx, db.Close)
	return db, nil
}

// queryAll returns a query's rows. fields says where a row's columns go.
func queryAll[T any](ctx context.Context, db *sql.DB, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// MySQL's error numbers.
const (
	duplicateKey = 1062
	lockNotFree  = 3572
)

func isMySQL(err error, number uint16) bool {
	return errors.Is(err, &mysql.MySQLError{Number: number})
}
