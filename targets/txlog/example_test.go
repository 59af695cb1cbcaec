package txlog_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets/txlog"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("mysql", "shop@tcp(127.0.0.1:3306)/shop?interpolateParams=true")
	if err != nil {
		panic(err)
	}
	if err := txlog.CreateTable(ctx, db, "tx_log"); err != nil {
		panic(err)
	}
	log, err := txlog.Open(ctx, db, "tx_log")
	if err != nil {
		panic(err)
	}
	defer log.Close()

	listener := &txlog.Listener{Store: log}
	producer, err := txlog.StartProducer(txlog.Config{
		NameServers: []string{"127.0.0.1:9876"},
		Group:       "orders",
		Topics:      []string{"order-events"},
	}, listener)
	if err != nil {
		panic(err)
	}
	defer func() { _ = producer.Close() }()

	msg := primitive.NewMessage("order-events", []byte(`{"orderNo":"A-1"}`)).WithKeys([]string{"A-1"})
	err = listener.Send(ctx, producer, msg, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO orders (order_no) VALUES (?)", "A-1")
		return err
	})
	switch {
	case err == nil:
		fmt.Println("committed, and the message will be delivered")
	case errors.Is(err, txlog.ErrInDoubt):
		fmt.Println("the message will be delivered if the order exists")
	default:
		fmt.Println("no order and no message:", err)
	}
}
