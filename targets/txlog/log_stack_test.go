//go:build stack

package txlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/targets"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// connect opens a pool on dsn, with any changes.
func connect(t testing.TB, dsn string, changes ...func(*mysql.Config)) *sql.DB {
	c := must(mysql.ParseDSN(dsn))
	c.Logger = &mysql.NopLogger{}
	for _, change := range changes {
		change(c)
	}
	db := sql.OpenDB(must(mysql.NewConnector(c)))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func openLog(t testing.TB, db *sql.DB) *Log {
	t.Helper()
	if err := CreateTable(t.Context(), db, "tx_log"); err != nil {
		t.Fatal(err)
	}
	must(db.Exec("CREATE TABLE IF NOT EXISTS orders (no VARBINARY(64) PRIMARY KEY)"))
	l := must(Open(t.Context(), db, "tx_log"))
	t.Cleanup(l.Close)
	return l
}

func nothing(context.Context, *sql.Tx) error { return nil }

func insertOrder(no string) Work {
	return func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?)", no)
		return err
	}
}

func fresh(business string) string { return newKey(time.Now(), business) }

// holdOpen writes key's record and leaves the transaction open until end is called.
func holdOpen(t *testing.T, l *Log, key string) (end func(error) targets.Decision) {
	begun, outcome, decision := make(chan struct{}), make(chan error), make(chan targets.Decision, 1)
	go func() {
		d, _ := l.Run(t.Context(), key, func(ctx context.Context, _ *sql.Tx) error {
			close(begun)
			select {
			case err := <-outcome:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		decision <- d
	}()
	select {
	case <-begun:
	case <-decision:
		t.Fatalf("the transaction of %s did not begin", key)
	}
	return func(err error) targets.Decision { outcome <- err; return <-decision }
}

func wantAnswer(t *testing.T, l *Log, key string, want targets.Decision) {
	t.Helper()
	if got := targets.Decide(t.Context(), l, key); got != want {
		t.Errorf("the answer for %q is %d, want %d", key, got, want)
	}
}

func wantRun(t *testing.T, l *Log, key string, work Work, want targets.Decision, wantErr error) {
	t.Helper()
	if got, err := l.Run(t.Context(), key, work); got != want || !errors.Is(err, wantErr) {
		t.Errorf("Run(%q) = %d, %v; want %d, %v", key, got, err, want, wantErr)
	}
}

func TestStackAnswersFollowTheTransaction(t *testing.T) {
	for _, isolation := range []string{"REPEATABLE-READ", "READ-COMMITTED"} {
		for _, interpolate := range []bool{false, true} {
			l := openLog(t, connect(t, newDatabase(t), func(c *mysql.Config) {
				c.InterpolateParams = interpolate
				c.Params = map[string]string{"transaction_isolation": "'" + isolation + "'"}
			}))
			early, committed, failed := fresh("early"), fresh(`订单 '\`), fresh("failed")

			wantAnswer(t, l, early, targets.Rollback)
			wantRun(t, l, early, nothing, targets.Rollback, ErrFenced)
			wantAnswer(t, l, early, targets.Rollback)

			commit, fail := holdOpen(t, l, committed), holdOpen(t, l, failed)
			for _, key := range []string{committed, failed} {
				if record, err := l.Fence(t.Context(), key); record != targets.NoRecord || err != nil {
					t.Errorf("the fence of an open transaction gave %d, %v", record, err)
				}
			}
			if a, b := commit(nil), fail(errors.New("out of stock")); a != targets.Commit || b != targets.Rollback {
				t.Errorf("the transactions ended in %d and %d", a, b)
			}
			wantAnswer(t, l, committed, targets.Commit)
			wantAnswer(t, l, failed, targets.Rollback)
			wantAnswer(t, l, "", targets.Unknown)
		}
	}
}

func TestStackOpenTransactionsDoNotHoldUpTheirBatch(t *testing.T) {
	db := connect(t, newDatabase(t))
	l := openLog(t, db)
	var keys []string
	want := records{}
	for i := range maxBatch {
		key := fresh(fmt.Sprint(i))
		keys = append(keys, key)
		switch i % 64 {
		case 0:
			holdOpen(t, l, key)
		case 1:
			wantRun(t, l, key, nothing, targets.Commit, nil)
			want[key] = targets.Committed
		default:
			want[key] = targets.Fenced
		}
	}
	conn := must(db.Conn(t.Context()))
	defer func() { _ = conn.Close() }()
	// The transactions stay open, so a batch that waited would never return.
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	got := must(l.fence(ctx, conn, keys))
	for _, key := range keys {
		if got[key] != want[key] {
			t.Errorf("%s has record %d, want %d", key, got[key], want[key])
		}
	}
}

// Each transaction that wins its race stays open until both fences have
// returned, so a fence that waited for it would time out.
func TestStackFencesRaceTransactions(t *testing.T) {
	dsn := newDatabase(t)
	db := connect(t, dsn)
	db.SetMaxIdleConns(32)
	logs := []*Log{openLog(t, db), openLog(t, connect(t, dsn))}
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for i := range 60 {
				key := fresh("raced")
				var fences sync.WaitGroup
				seen := make([]targets.Record, len(logs))
				for n, l := range logs {
					fences.Go(func() {
						time.Sleep(time.Duration(i%6) * 500 * time.Microsecond)
						var err error
						if seen[n], err = l.Fence(t.Context(), key); err != nil {
							t.Errorf("fence: %v", err)
						}
					})
				}
				decision, err := logs[0].Run(t.Context(), key, func(context.Context, *sql.Tx) error { fences.Wait(); return nil })
				fences.Wait()
				if err != nil && !errors.Is(err, ErrFenced) {
					t.Errorf("the transaction failed: %v", err)
				}
				if decision == targets.Commit && (seen[0] != targets.NoRecord || seen[1] != targets.NoRecord) {
					t.Errorf("fences saw %v while a transaction that committed was open", seen)
				}
				wantAnswer(t, logs[1], key, decision)
			}
		})
	}
	workers.Wait()
}

func TestStackEachAttemptHasItsOwnAnswer(t *testing.T) {
	l := openLog(t, connect(t, newDatabase(t)))
	fenced, placed, repeated := fresh("A"), fresh("A"), fresh("A")
	wantAnswer(t, l, fenced, targets.Rollback)
	wantRun(t, l, placed, insertOrder("A"), targets.Commit, nil)
	wantRun(t, l, repeated, insertOrder("A"), targets.Rollback, &mysql.MySQLError{Number: duplicateKey})
	wantAnswer(t, l, placed, targets.Commit)
	for _, other := range []string{fenced, repeated, strings.ToLower(placed), placed + " "} {
		wantAnswer(t, l, other, targets.Rollback)
	}
}

func TestStackPruningCausesNoWrongAnswer(t *testing.T) {
	db := connect(t, newDatabase(t))
	l := openLog(t, db)
	old := time.Now().Add(-3 * time.Hour)
	committed, fenced, slowClock, recent := newKey(old, "c"), newKey(old, "f"), newKey(old, "s"), fresh("r")
	rows := []any{committed, "committed", old.Unix(), fenced, "fenced", old.Unix(), slowClock, "committed", time.Now().Unix()}
	for range 2 * pruneBatch {
		rows = append(rows, newKey(old, "x"), "committed", old.Unix())
	}
	must(db.Exec("INSERT INTO tx_log VALUES (?,?,?)"+strings.Repeat(",(?,?,?)", len(rows)/3-1), rows...))
	wantRun(t, l, recent, nothing, targets.Commit, nil)
	wantAnswer(t, l, committed, targets.Commit)
	wantAnswer(t, l, fenced, targets.Rollback)

	if _, err := l.Prune(t.Context(), time.Minute); err == nil {
		t.Error("pruned rows a minute old")
	}
	if n := must(l.Prune(t.Context(), 2*time.Hour)); n != 2*pruneBatch+2 {
		t.Errorf("pruned %d rows", n)
	}
	must(l.Prune(t.Context(), 100*time.Hour)) // must not lower the horizon
	wantRun(t, l, fenced, nothing, targets.Rollback, ErrFenced)
	for range 2 { // the second meets the first one's fence
		wantAnswer(t, l, committed, targets.Unknown)
	}
	wantAnswer(t, l, slowClock, targets.Commit)
	wantAnswer(t, l, recent, targets.Commit)
	wantAnswer(t, l, fresh("new"), targets.Rollback)
}

// tapped opens a log behind a tap that does act to the commit of a transaction.
func tapped(t *testing.T, act sqltap.Action) (*Log, *sqltap.Tap) {
	dsn := newDatabase(t)
	tap := must(sqltap.Listen(sqltap.Config{
		Upstream: must(mysql.ParseDSN(dsn)).Addr,
		Tables:   []string{"orders"},
		FindIDs:  func([]byte) []string { return []string{"any"} },
		Decide: func(s sqltap.Step) sqltap.Action {
			if s.Commit && len(s.Writes) > 0 {
				return act
			}
			return sqltap.Action{}
		},
	}))
	t.Cleanup(tap.Close)
	return openLog(t, connect(t, dsn, func(c *mysql.Config) { c.Addr = tap.Addr() })), tap
}

func TestStackAnyCommitErrorMeansUnknown(t *testing.T) {
	for want, act := range map[targets.Decision]sqltap.Action{targets.Rollback: {Fail: true}, targets.Commit: {LoseReply: true}} {
		l, _ := tapped(t, act)
		key := fresh("A")
		wantRun(t, l, key, insertOrder("A"), targets.Unknown, ErrInDoubt)
		wantAnswer(t, l, key, want)
	}
}

func TestStackWorkThatCommitsByItselfIsInDoubt(t *testing.T) {
	l := openLog(t, connect(t, newDatabase(t)))
	key := fresh("A")
	wantRun(t, l, key, func(_ context.Context, tx *sql.Tx) error {
		return errors.Join(tx.Commit(), errors.New("too late"))
	}, targets.Unknown, ErrInDoubt)
	wantAnswer(t, l, key, targets.Commit)
}

func TestStackAnswersResumeAfterAnOutage(t *testing.T) {
	l, tap := tapped(t, sqltap.Action{})
	for _, outage := range []func(bool){tap.Refuse, tap.Stall} {
		key := fresh("A")
		outage(true)
		wantAnswer(t, l, key, targets.Unknown)
		outage(false)
		wantAnswer(t, l, key, targets.Rollback)
	}
	tap.Refuse(true) // the reserved connections die while idle
	tap.Refuse(false)
	wantAnswer(t, l, fresh("B"), targets.Rollback)
}

func TestStackCheckBacksDoNotNeedThePool(t *testing.T) {
	db := connect(t, newDatabase(t))
	db.SetMaxOpenConns(reserved + 1)
	l := openLog(t, db)
	holdOpen(t, l, fresh("hog"))
	wantAnswer(t, l, fresh("A"), targets.Rollback)
	l.Close()
	wantAnswer(t, l, fresh("B"), targets.Unknown)
	if inUse := db.Stats().InUse; inUse != 1 {
		t.Errorf("%d connections are in use after Close", inUse)
	}
}

func TestStackOpenRefusesWhatIsUnsafe(t *testing.T) {
	dsn := newDatabase(t)
	openLog(t, connect(t, dsn))
	with := func(name, value string) *sql.DB {
		return connect(t, dsn, func(c *mysql.Config) { c.Params = map[string]string{name: value} })
	}
	small := connect(t, dsn)
	small.SetMaxOpenConns(reserved)
	for _, c := range []struct {
		db          *sql.DB
		table, want string
	}{
		{with("autocommit", "0"), "tx_log", "autocommit is off"},
		{with("transaction_isolation", "'READ-UNCOMMITTED'"), "tx_log", "READ UNCOMMITTED"},
		{small, "tx_log", "the pool has 2"},
		{connect(t, dsn), "absent", "doesn't exist"},
		{connect(t, dsn), "orders", "Unknown column"},
		{connect(t, dsn), "a`b", "table name"},
	} {
		if _, err := Open(t.Context(), c.db, c.table); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}
