package orders

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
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
		tx_key   VARBINARY(255) NOT NULL)`,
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

func (s *service) startDatabase(ctx context.Context) (err error) {
	if s.db, err = s.openPool(ctx, s.mysql); err != nil {
		return err
	}
	return persist(ctx, "creating the tables", func(ctx context.Context) error {
		for _, statement := range schema {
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

// MySQL's error numbers.
const (
	duplicateKey = 1062
	lockNotFree  = 3572
)

func isMySQL(err error, number uint16) bool {
	return errors.Is(err, &mysql.MySQLError{Number: number})
}
