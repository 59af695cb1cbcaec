//go:build stack

package orders

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"testing"

	"github.com/checkback/checkback/containers"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/txlog"
)

func TestStackOrdersServeAsTheLog(t *testing.T) {
	ctx := t.Context()
	server, err := containers.RunMySQL(ctx)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Terminate(ctx) })
	c := config{mysql: server.Addr(), database: server.Database(), user: server.User(), password: server.Password()}
	instances := []*service{{config: c}, {config: c}, {config: c}}
	var starts sync.WaitGroup
	for _, s := range instances { // they migrate at once
		starts.Go(func() {
			if err := s.startDatabase(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()

	s := instances[0]
	log := ordersAsLog{s.db}
	answer := func(key string, want targets.Decision) {
		t.Helper()
		if got := targets.Decide(ctx, log, key); got != want {
			t.Errorf("the answer for %s is %d, want %d", key, got, want)
		}
	}
	stamp := func(no string) string { return txlog.Stamp(s.announcement(order{No: no, Amount: 5})) }
	place := func(key string, want error) {
		t.Helper()
		_, err := log.Run(ctx, key, func(ctx context.Context, tx *sql.Tx) error {
			err := order{No: txlog.BusinessKey(key), Amount: 5}.insert(ctx, tx, key)
			if err == nil {
				answer(key, targets.Unknown) // it is open
			}
			return err
		})
		if !errors.Is(err, want) {
			t.Errorf("placing %s gave %v, want %v", key, err, want)
		}
	}

	fenced, placed, repeated, otherCase := stamp("A"), stamp("B"), stamp("B"), stamp("b")
	answer(fenced, targets.Rollback)
	place(fenced, errTaken)
	place(placed, nil)
	place(repeated, errTaken)
	place(otherCase, nil)
	answer(fenced, targets.Rollback)
	answer(placed, targets.Commit)
	answer(repeated, targets.Rollback)
	answer(otherCase, targets.Commit)
	answer("no key", targets.Unknown)
}
