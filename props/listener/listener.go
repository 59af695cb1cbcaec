// Package listener is a property suite for your own transaction listener, on a
// real MySQL and with no broker.
//
// The suite plays the broker and the client's producer, and puts a proxy
// between your code and MySQL. So it can place check-backs before, during and
// after the local transaction, fail queries and commits, and kill the process,
// with no hook in your code. The flags of package props apply.
package listener

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/go-sql-driver/mysql"

	"github.com/checkback/checkback/props/internal/suite"
)

// Config describes the code under test.
type Config struct {
	// DSN leads to a database that has your tables, in the form of
	// go-sql-driver/mysql, over TCP without TLS. The suite leaves its orders there.
	DSN string
	// Start builds what one process of your service would, connected to dsn. It
	// is called for each case and each restart, and must share no memory
	// between calls.
	Start func(dsn string) (Service, error)
	// Table is the business table that the transaction writes.
	Table string
	// Committed is a query that returns a row if and only if the transaction of
	// the id in its one parameter has committed:
	//
	//	SELECT 1 FROM orders WHERE order_no = ?
	Committed string
	// Patience is how long check-backs may go on answering unknown once the
	// transaction is over and MySQL is well. Zero means three seconds.
	Patience time.Duration
}

// Service is one process of the code under test.
type Service struct {
	Listener primitive.TransactionListener
	// Send performs one business operation: it sends one transactional message
	// through producer, which calls Listener. The id is a new 16-digit number,
	// and must appear in the statement that writes Config.Table.
	Send func(ctx context.Context, producer rocketmq.TransactionProducer, id string) error
	// Stop, if set, frees what Start took. Its connections are cut by then.
	Stop func()
}

// Run fails t if it finds steps after which the listener has said rollback of a
// transaction that commits, has said commit of one that had not, never decides,
// panics or hangs.
func Run(t *testing.T, config Config) {
	t.Helper()
	b, err := newBench(config)
	if err != nil {
		t.Fatalf("listener.Run: %v", err)
	}
	defer b.close()
	b.suite().Run(t)
}

// bench is what all cases share.
type bench struct {
	Config
	dsn   *mysql.Config
	truth *sql.DB // on a path that no fault touches
}

func newBench(config Config) (*bench, error) {
	if config.DSN == "" || config.Start == nil || config.Table == "" || config.Committed == "" {
		return nil, errors.New("set DSN, Start, Table and Committed in the Config")
	}
	dsn, err := mysql.ParseDSN(config.DSN)
	if err != nil {
		return nil, fmt.Errorf("reading Config.DSN: %w", err)
	}
	if dsn.Net != "tcp" || dsn.TLS != nil && !dsn.AllowFallbackToPlaintext {
		return nil, errors.New("the suite's proxy must read the connection, so Config.DSN needs tcp(host:port) and no TLS")
	}
	connector, err := mysql.NewConnector(dsn)
	if err != nil {
		return nil, fmt.Errorf("reading Config.DSN: %w", err)
	}
	b := &bench{config, dsn, sql.OpenDB(connector)}
	if err := b.rehearse(); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *bench) close() { _ = b.truth.Close() }

func (b *bench) suite() suite.Suite[struct{}, step] {
	return suite.Suite[struct{}, step]{Cases: 100, Draw: draw, Play: b.play, Covers: covers, SimplerStep: step.simpler}
}

// committed asks MySQL what became of id's transaction.
func (b *bench) committed(id string) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), hangsAfter)
	defer cancel()
	rows, err := b.truth.QueryContext(ctx, b.Committed, id)
	if err != nil {
		return false, fmt.Errorf("running Config.Committed: %w", err)
	}
	found := rows.Next()
	return found, errors.Join(rows.Err(), rows.Close())
}

// rehearse sends one order with no fault. If the suite could not see and hold
// its transaction, every case would pass for nothing.
func (b *bench) rehearse() error {
	w := b.newWorld(silent{})
	defer w.kill()
	o := w.orders[0]
	switch early, err := b.committed(o.id); {
	case err != nil:
		return err
	case early:
		return errors.New("the query Config.Committed returns a row for an id that was never sent")
	}
	w.start()
	for _, action := range []action{send, begin} {
		w.take(step{action: action})
	}
	held := o.stage == atCommit && w.broken == nil
	w.take(step{action: commit})
	committed, err := b.committed(o.id)
	switch {
	case w.broken != nil && w.broken.Promise == canRun:
		return errors.New(w.broken.Detail)
	case err != nil:
		return err
	case held && !committed:
		return fmt.Errorf("with no fault, Config.Committed returns no row after the commit; Send's error: %v", o.sendError())
	case w.broken != nil:
		return nil // the cases will tell that story
	case o.half == nil:
		return fmt.Errorf("with no fault, Send did not call its producer; its error: %v", o.sendError())
	case !held:
		return fmt.Errorf("with no fault, no transaction wrote the id to table %s after the half was sent; Send's error: %v", b.Table, o.sendError())
	}
	return nil
}
