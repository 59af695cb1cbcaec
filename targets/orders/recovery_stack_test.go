//go:build stack

package orders

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/checkback/checkback/containers"
	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/internal/remoting"
)

func TestStackServiceRecoversFromRestartsOfItsServers(t *testing.T) {
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	mq, err := containers.RunRocketMQ(ctx, containers.WithTopic(eventsTopic, 4), containers.WithTopic(remoting.RetryPrefix+pointsGroup, 1))
	check(err)
	t.Cleanup(func() { check(mq.Terminate(ctx)) })
	server, err := containers.RunMySQL(ctx)
	check(err)
	t.Cleanup(func() { check(server.Terminate(ctx)) })
	db, err := sql.Open("mysql", server.DSN())
	check(err)
	t.Cleanup(func() { _ = db.Close() })

	port, err := proc.FreePort()
	check(err)
	for name, value := range map[string]string{
		"PORT": strconv.Itoa(port), "NAMESRV": mq.NameServer(), "MYSQL": server.Addr(),
		"DATABASE": server.Database(), "USER": server.User(), "PASSWORD": server.Password(),
	} {
		t.Setenv("ORDERS_"+name, value)
	}
	serving, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- Serve(serving, "reference") }()
	defer func() { stop(); check(<-stopped) }()

	// The limit is short of the 30 seconds that the client needs by itself.
	within := func(what string, done func() bool) {
		t.Helper()
		if ok, _ := pause.Until(ctx, 50*time.Millisecond, 20*time.Second, done); !ok {
			t.Fatalf("not within 20 s: %s", what)
		}
	}
	var sent int
	roundTrips := func(when string) {
		t.Helper()
		began := time.Now()
		for range 8 { // twice through every queue
			within("an order is placed "+when, func() bool {
				sent++
				body := fmt.Sprintf(`{"orderNo":"A-%d","amount":5}`, sent)
				reply, err := http.Post(fmt.Sprintf("http://127.0.0.1:%d/orders", port), "application/json", strings.NewReader(body))
				return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusCreated
			})
		}
		within("each order has its points once "+when, func() bool {
			var even bool
			err := db.QueryRow("SELECT COUNT(*) = COUNT(DISTINCT order_no) AND COUNT(*) = (SELECT COUNT(*) FROM orders) FROM points_ledger").Scan(&even)
			return err == nil && even
		})
		t.Logf("%v %s", time.Since(began).Round(time.Millisecond), when)
	}

	roundTrips("at start")
	check(errors.Join(mq.KillBroker(ctx), mq.StartBroker(ctx)))
	roundTrips("after the broker's restart")
	check(errors.Join(server.Kill(ctx), server.Start(ctx)))
	roundTrips("after MySQL's restart")
}
