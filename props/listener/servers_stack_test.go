//go:build stack

package listener_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/checkback/checkback/containers"
)

// dsn leads to the database that the tests share. Their orders never collide.
var dsn string

func TestMain(m *testing.M) {
	// The faults would fill the output with the warnings that they deserve.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	_ = mysql.SetLogger(&mysql.NopLogger{})

	db, err := containers.RunMySQL(context.Background())
	if err == nil {
		dsn = db.DSN()
		m.Run()
		err = db.Terminate(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
