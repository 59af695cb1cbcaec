//go:build stack

package containers

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/checkback/checkback/internal/remoting"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startMySQL(t *testing.T) *MySQL {
	t.Helper()
	db, err := RunMySQL(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, db.Terminate(t.Context())) })
	return db
}

func TestStackBrokerKeepsMessagesThroughKillAndPause(t *testing.T) {
	for name, c := range map[string]struct {
		diskLimit int
		inMemory  bool
	}{"roomy disk": {101, false}, "full disk": {0, true}} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			var progress []string
			mq, err := RunRocketMQ(ctx, WithTopic("orders", 3),
				WithBrokerSettings(map[string]string{"transactionTimeOut": "3000", "transactionTimeout": "1"}),
				WithProgress(func(line string) { progress = append(progress, line) }),
				func(o *options) { o.diskLimit = c.diskLimit })
			must(t, err)
			t.Cleanup(func() { must(t, mq.Terminate(ctx)) })
			if said := strings.Join(progress, "\n"); !strings.Contains(said, "no setting transactionTimeout") || strings.Contains(said, "transactionTimeOut") {
				t.Errorf("want the mistyped key alone in %q", said)
			}

			broker := followRoute(t, mq, "orders", 3)
			must(t, broker.Send(ctx, &remoting.Message{Topic: "orders", Queue: 2, Body: []byte("kept")}))
			must(t, mq.KillBroker(ctx))
			must(t, mq.KillBroker(ctx))
			queue := remoting.Queue{Topic: "orders", ID: 2}
			if _, err := broker.MaxOffset(ctx, queue); err == nil {
				t.Fatal("a killed broker answered")
			}
			must(t, mq.StartBroker(ctx))

			must(t, mq.PauseBroker(ctx))
			brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
			defer cancel()
			if _, err := broker.MaxOffset(brief, queue); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("a paused broker gave %v", err)
			}
			must(t, mq.ResumeBroker(ctx))

			got, _, err := followRoute(t, mq, "orders", 3).Pull(ctx, queue, 0, 5*time.Second)
			if err != nil || len(got) != 1 || string(got[0].Body) != "kept" {
				t.Fatalf("pulled %v, %v", got, err)
			}
			var logs strings.Builder
			must(t, mq.WriteLogs(ctx, &logs))
			if !strings.Contains(logs.String(), "status 137") || strings.Contains(logs.String(), "store is in memory") != c.inMemory {
				t.Errorf("logs:\n%s", &logs)
			}
			must(t, mq.Terminate(ctx))
		})
	}
}

func followRoute(t *testing.T, mq *RocketMQ, topic string, queues int) *remoting.Client {
	t.Helper()
	nameServer := remoting.NewClient(mq.NameServer())
	defer nameServer.Close()
	route, err := nameServer.Route(t.Context(), topic)
	if err != nil || len(route) != 1 || route[0].Count != queues {
		t.Fatalf("route %v, %v", route, err)
	}
	broker := remoting.NewClient(route[0].Addr)
	t.Cleanup(broker.Close)
	return broker
}

func TestStackFailedStartShowsTheLog(t *testing.T) {
	_, err := RunRocketMQ(t.Context(), WithBrokerSettings(map[string]string{"messageStorePlugIn": "no.such.Plugin"}))
	wantError(t, err, "ended before it was ready", "no.such.Plugin")
	if left := ownContainers(t); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestStackBadSettingValueIsRefused(t *testing.T) {
	_, err := RunRocketMQ(t.Context(), WithBrokerSettings(map[string]string{"transactionTimeOut": "3s"}))
	wantError(t, err, "did not take transactionTimeOut=3s", "6000")
}

func execute(t *testing.T, dsn, statement string) error {
	return withConnection(dsn, func(conn *sql.DB) error {
		_, err := conn.ExecContext(t.Context(), statement)
		return err
	})
}

func wantValue(ctx context.Context, dsn, query, want string) error {
	return withConnection(dsn, func(conn *sql.DB) error {
		var got string
		err := conn.QueryRowContext(ctx, query).Scan(&got)
		if err == nil && got != want {
			err = errors.New(query + " gave " + got + ", want " + want)
		}
		return err
	})
}

func TestStackMySQLKeepsRowsAndItsReplicaThroughKill(t *testing.T) {
	ctx := t.Context()
	db := startMySQL(t)
	must(t, wantValue(ctx, db.DSN(), "SELECT CONCAT_WS(' ', @@binlog_format, @@binlog_row_metadata, @@max_connections, @@character_set_server, @@character_set_database)", "ROW FULL 1000 utf8mb4 utf8mb4"))
	must(t, execute(t, db.DSN(), "CREATE TABLE orders (id INT PRIMARY KEY)"))
	must(t, execute(t, db.DSN(), "INSERT INTO orders VALUES (1)"))
	const ids = "SELECT GROUP_CONCAT(id ORDER BY id) FROM orders"

	replica, err := db.RunReplica(ctx)
	must(t, err)
	must(t, wantValue(ctx, replica.DSN(), ids, "1"))
	wantError(t, execute(t, replica.DSN(), "INSERT INTO orders VALUES (9)"), "read-only")

	must(t, db.Kill(ctx))
	if db.logIn(ctx) == nil {
		t.Fatal("a killed server answered")
	}
	must(t, db.Start(ctx))
	must(t, execute(t, db.DSN(), "INSERT INTO orders VALUES (2)"))
	must(t, wantValue(ctx, db.DSN(), ids, "1,2"))
	must(t, replica.server.await(ctx, func(ctx context.Context) error { return wantValue(ctx, replica.DSN(), ids, "1,2") }))

	var logs strings.Builder
	must(t, errors.Join(db.WriteLogs(ctx, &logs), replica.WriteLogs(ctx, &logs)))
	if text := logs.String(); !strings.Contains(text, "ready for connections") || strings.Contains(text, db.password) || strings.Contains(text, db.rootPassword) {
		t.Errorf("logs:\n%s", text)
	}
	must(t, db.Terminate(ctx))
	if left := ownContainers(t); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func BenchmarkStackStart(b *testing.B) {
	for b.Loop() {
		var db *MySQL
		started := make(chan error)
		go func() {
			var err error
			db, err = RunMySQL(b.Context())
			started <- err
		}()
		mq, err := RunRocketMQ(b.Context())
		err = errors.Join(err, <-started)
		b.StopTimer()
		if err := errors.Join(err, mq.Terminate(b.Context()), db.Terminate(b.Context())); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}
