//go:build stack

package shop_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/checkback/checkback/containers"
	_ "github.com/go-sql-driver/mysql"

	"example.com/shop"
)

func TestPointsAreAddedOnceAcrossACrash(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	mysql, err := containers.RunMySQL(ctx)
	must(err)
	t.Cleanup(func() { must(mysql.Terminate(context.Background())) })
	db, err := sql.Open("mysql", mysql.DSN())
	must(err)
	defer db.Close()
	db.SetMaxIdleConns(0) // no connection outlives the crash
	for _, statement := range shop.Schema {
		_, err := db.ExecContext(ctx, statement)
		must(err)
	}

	must(shop.AddPoints(ctx, db, "A1", 5))
	must(mysql.Kill(ctx))
	if shop.AddPoints(ctx, db, "A2", 7) == nil {
		t.Error("AddPoints succeeded while MySQL was down, so its message would not be retried")
	}
	must(mysql.Start(ctx))
	must(shop.AddPoints(ctx, db, "A1", 5))
	must(shop.AddPoints(ctx, db, "A2", 7))

	var total int
	must(db.QueryRowContext(ctx, "SELECT SUM(points) FROM points_ledger").Scan(&total))
	if total != 12 {
		t.Errorf("the ledger holds %d points, want 12", total)
	}
}
