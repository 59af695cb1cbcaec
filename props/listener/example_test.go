package listener_test

import (
	"context"
	"database/sql"
	"os"
	"testing"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/props/listener"
	"github.com/checkback/checkback/targets/txlog"
)

// startService builds the code under test. Yours would call your own constructors.
func startService(dsn string) (listener.Service, error) {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return listener.Service{}, err
	}
	log, err := txlog.Open(context.Background(), db, "tx_log")
	if err != nil {
		return listener.Service{}, err
	}
	l := &txlog.Listener{Store: log}
	return listener.Service{
		Listener: l,
		Send: func(ctx context.Context, producer rocketmq.TransactionProducer, id string) error {
			msg := primitive.NewMessage("order-events", []byte(id)).WithKeys([]string{id})
			return l.Send(ctx, producer, msg, func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, "INSERT INTO orders (order_no) VALUES (?)", id)
				return err
			})
		},
		Stop: func() { log.Close(); _ = db.Close() },
	}, nil
}

func ExampleRun() {
	_ = func(t *testing.T) { // func TestListener(t *testing.T)
		listener.Run(t, listener.Config{
			DSN:       os.Getenv("MYSQL_DSN"),
			Start:     startService,
			Table:     "orders",
			Committed: "SELECT 1 FROM orders WHERE order_no = ?",
		})
	}
}
