package load

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/checkback/checkback/internal/binlog"
)

// database is the harness's own view of MySQL, which no tap stands in front of.
type database struct {
	dsn              string
	primary, replica *sql.DB
	binlog           *binlog.Reader
	clock            clock
}

// clock says how far MySQL's clock is ahead of the harness's, give or take error.
type clock struct{ ahead, error time.Duration }

func openDatabase(ctx context.Context, stack Stack) (*database, error) {
	d := &database{dsn: stack.MySQL.AdminDSN}
	var err error
	if d.primary, err = openAdmin(d.dsn); err != nil {
		return nil, err
	}
	if stack.Replica != nil {
		d.replica, err = openAdmin(stack.Replica.AdminDSN)
	}
	if err == nil {
		d.clock, err = d.readClock(ctx)
	}
	if err != nil {
		d.close()
		return nil, fmt.Errorf("connect to MySQL: %w", err)
	}
	return d, nil
}

func openAdmin(dsn string) (*sql.DB, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	config.MultiStatements = true
	config.Logger = log.New(io.Discard, "", 0) // it complains of every connection that an outage ends
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// readClock takes the quickest of several readings. If that cannot tell the
// clocks apart they are taken for one, as they are when containers share the
// host's kernel. A second clock also drifts, so it gets a wider margin.
func (d *database) readClock(ctx context.Context) (clock, error) {
	const readings, margin, drift = 20, time.Millisecond, 50 * time.Millisecond
	best := clock{error: time.Hour}
	for range readings {
		var micros int64
		before := time.Now()
		if err := d.primary.QueryRowContext(ctx, "SELECT CAST(@@timestamp * 1000000 AS SIGNED)").Scan(&micros); err != nil {
			return clock{}, err
		}
		if half := time.Since(before) / 2; half < best.error {
			best = clock{time.UnixMicro(micros).Sub(before.Add(half)), half}
		}
	}
	if best.ahead.Abs() <= best.error {
		return clock{0, 2*best.error + margin}, nil
	}
	return clock{best.ahead, best.error + drift}, nil
}

func (d *database) empty(ctx context.Context) (empty bool, err error) {
	err = d.primary.QueryRowContext(ctx, "SELECT COUNT(*) = 0 FROM information_schema.tables WHERE table_schema = DATABASE()").Scan(&empty)
	return empty, err
}

// catchUp returns once all that is committed has been reported.
func (d *database) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return d.binlog.CatchUp(ctx)
}

// follow reports each commit from now on, at its time on the harness's clock.
func (d *database) follow(ctx context.Context, committed func(time.Time, []binlog.Change)) (err error) {
	d.binlog, err = binlog.Follow(ctx, binlog.Config{DSN: d.dsn, Each: func(t binlog.Transaction) {
		committed(t.Committed.Add(-d.clock.ahead), t.Changes)
	}})
	return err
}

// writers lists the open transactions that have written, or are waiting to.
func (d *database) writers(ctx context.Context) (map[string]bool, error) {
	rows, err := d.primary.QueryContext(ctx,
		"SELECT trx_id FROM information_schema.innodb_trx WHERE trx_rows_modified > 0 OR trx_state = 'LOCK WAIT'")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	open := map[string]bool{}
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		open[id] = true
	}
	return open, rows.Err()
}

func (d *database) lagReplica(ctx context.Context, on bool) error {
	statement := "START REPLICA SQL_THREAD"
	if on {
		statement = "STOP REPLICA SQL_THREAD"
	}
	_, err := d.replica.ExecContext(ctx, statement)
	return err
}

func (d *database) close() {
	if d.binlog != nil {
		d.binlog.Close()
	}
	if d.replica != nil {
		d.replica.Close()
	}
	d.primary.Close()
}
