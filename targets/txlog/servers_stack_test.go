//go:build stack

package txlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/go-sql-driver/mysql"

	"github.com/checkback/checkback/containers"
)

// The tests share one of each server, started when the first needs it.
var (
	sharedMQ    *containers.RocketMQ
	sharedMySQL *containers.MySQL

	startMQ = sync.OnceValue(func() (err error) {
		sharedMQ, err = containers.RunRocketMQ(context.Background(), containers.WithBrokerSettings(map[string]string{
			"transactionTimeOut":         "3000",
			"transactionCheckInterval":   "1000",
			"transactionOpBatchInterval": "50",
			"transactionCheckMax":        "150",
		}))
		return err
	})
	startMySQL = sync.OnceValue(func() (err error) {
		sharedMySQL, err = containers.RunMySQL(context.Background())
		return err
	})
)

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal")
	if args := strings.SplitN(os.Getenv(drainerEnv), " ", 4); len(args) == 4 {
		serveDrainer(args[0], args[1], args[2], args[3])
		return
	}
	m.Run()
	if err := errors.Join(sharedMQ.Terminate(context.Background()), sharedMySQL.Terminate(context.Background())); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func rocketMQ(t testing.TB) *containers.RocketMQ {
	if err := startMQ(); err != nil {
		t.Fatal(err)
	}
	return sharedMQ
}

// newDatabase returns the DSN of an empty database.
func newDatabase(t testing.TB) string {
	if err := startMySQL(); err != nil {
		t.Fatal(err)
	}
	c := must(mysql.ParseDSN(sharedMySQL.RootDSN()))
	c.DBName = "test_" + rand.Text()
	must(connect(t, sharedMySQL.RootDSN()).Exec("CREATE DATABASE " + c.DBName))
	return c.FormatDSN()
}
