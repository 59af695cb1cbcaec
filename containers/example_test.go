package containers_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/checkback/checkback/containers"
)

func ExampleRunRocketMQ() {
	ctx := context.Background()
	mq, err := containers.RunRocketMQ(ctx,
		containers.WithVersion("5.3.1"),
		containers.WithBrokerSettings(map[string]string{"transactionCheckInterval": "1000"}),
		containers.WithTopic("order-events", 4),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = mq.Terminate(ctx) }()

	fmt.Println("give your client the name server", mq.NameServer())
}

func ExampleRunMySQL() {
	ctx := context.Background()
	db, err := containers.RunMySQL(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = db.Terminate(ctx) }()

	conn, err := sql.Open("mysql", db.DSN())
	if err != nil {
		log.Print(err)
		return
	}
	defer conn.Close()
	fmt.Println(conn.PingContext(ctx))
}
