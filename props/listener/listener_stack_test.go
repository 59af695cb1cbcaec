//go:build stack

package listener_test

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/props/listener"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
	"github.com/checkback/checkback/targets/txlog"
)

const (
	commit   = primitive.CommitMessageState
	rollback = primitive.RollbackMessageState
	unknown  = rollback + 1
)

type start = func(dsn string) (listener.Service, error)

func configFor(t *testing.T, start start) listener.Config {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	_, err = db.Exec("CREATE TABLE IF NOT EXISTS orders (order_no VARCHAR(32) PRIMARY KEY, fenced BOOL NOT NULL DEFAULT FALSE)")
	if err = errors.Join(err, txlog.CreateTable(t.Context(), db, "tx_log")); err != nil {
		t.Fatal(err)
	}
	return listener.Config{DSN: dsn, Start: start, Table: "orders", Committed: "SELECT 1 FROM orders WHERE order_no = ? AND NOT fenced"}
}

func find(t *testing.T, config listener.Config, options suite.Options) listener.Finding {
	t.Helper()
	finding, err := listener.Find(config, options)
	if err != nil {
		t.Fatal(err)
	}
	return finding
}

// handWritten is a listener as teams write them: one autocommit insert, and
// answers from the orders table.
type handWritten struct {
	db      *sql.DB
	onError primitive.LocalTransactionState // of the insert
	answer  func(db *sql.DB, id string) primitive.LocalTransactionState
}

func (h handWritten) ExecuteLocalTransaction(msg *primitive.Message) primitive.LocalTransactionState {
	if _, err := h.db.Exec("INSERT INTO orders (order_no) VALUES (?)", msg.GetKeys()); err != nil {
		return h.onError
	}
	return commit
}

func (h handWritten) CheckLocalTransaction(msg *primitive.MessageExt) primitive.LocalTransactionState {
	return h.answer(h.db, msg.GetKeys())
}

func (h handWritten) start(dsn string) (_ listener.Service, err error) {
	h.db, err = sql.Open("mysql", dsn)
	return listener.Service{
		Listener: h,
		Send: func(ctx context.Context, producer rocketmq.TransactionProducer, id string) error {
			_, err := producer.SendMessageInTransaction(ctx, primitive.NewMessage("order-events", nil).WithKeys([]string{id}))
			return err
		},
		Stop: func() { _ = h.db.Close() },
	}, err
}

func noRowIsRollback(db *sql.DB, id string) primitive.LocalTransactionState {
	var fenced bool
	switch err := db.QueryRow("SELECT fenced FROM orders WHERE order_no = ?", id).Scan(&fenced); {
	case errors.Is(err, sql.ErrNoRows) || fenced:
		return rollback
	case err != nil:
		return unknown
	}
	return commit
}

func fenceFirst(db *sql.DB, id string) primitive.LocalTransactionState {
	if _, err := db.Exec("INSERT IGNORE INTO orders VALUES (?, TRUE)", id); err != nil {
		return unknown
	}
	return noRowIsRollback(db, id)
}

// withStore is txlog's service with its listener changed.
func withStore(change func(*txlog.Listener)) start {
	return func(dsn string) (listener.Service, error) {
		service, err := startService(dsn)
		if err == nil {
			change(service.Listener.(*txlog.Listener))
		}
		return service, err
	}
}

// logAlone is Evidence for the policies that consult only the log.
type logAlone struct {
	targets.Log
	unused
}

type unused struct{ targets.Evidence }

func withPolicy(policy targets.Policy) start {
	return withStore(func(l *txlog.Listener) {
		l.Decide = func(ctx context.Context, half *primitive.MessageExt) targets.Decision {
			n, _ := strconv.Atoi(half.GetProperty("TRANSACTION_CHECK_TIMES"))
			return policy(ctx, logAlone{Log: l.Store}, targets.Check{
				ID: half.GetProperty(txlog.KeyProperty), N: n, Age: time.Since(time.UnixMilli(half.BornTimestamp)),
			})
		}
	})
}

// blockingFence is sound, but its fence waits for an open transaction.
type blockingFence struct {
	txlog.Store
	db *sql.DB
}

func (b blockingFence) Fence(ctx context.Context, key string) (targets.Record, error) {
	if _, err := b.db.ExecContext(ctx, "INSERT IGNORE INTO tx_log VALUES (?, 'fenced', 0)", key); err != nil {
		return targets.NoRecord, err
	}
	return b.Read(ctx, key)
}

func TestStackTxlogPasses(t *testing.T) {
	listener.Run(t, configFor(t, startService))
}

func TestStackCasesCoverEverySituation(t *testing.T) {
	blocking := func(dsn string) (listener.Service, error) {
		db, err := sql.Open("mysql", dsn)
		if err != nil {
			return listener.Service{}, err
		}
		t.Cleanup(func() { _ = db.Close() })
		return withStore(func(l *txlog.Listener) { l.Store = blockingFence{l.Store, db} })(dsn)
	}
	finding := find(t, configFor(t, blocking), suite.Options{Seed: 1, Cases: 20})
	if finding.Promise != "" {
		t.Fatalf("a false alarm:\n%s", finding.Story)
	}
	for _, label := range listener.Covers {
		if finding.Covered[label] == 0 {
			t.Errorf("no case had %s", label)
		}
	}
}

func TestStackAHandWrittenFencePasses(t *testing.T) {
	config := configFor(t, handWritten{onError: unknown, answer: fenceFirst}.start)
	if finding := find(t, config, suite.Options{Seed: 1, Cases: 10}); finding.Promise != "" {
		t.Errorf("a false alarm:\n%s", finding.Story)
	}
}

func TestStackMistakesAreCaughtAndShrunk(t *testing.T) {
	const lost, phantom, stuck = listener.RollbackIsFinal, listener.CommitIsTrue, listener.DecidesAtLast
	panics := func(*sql.DB, string) primitive.LocalTransactionState { panic("bug") }
	for name, c := range map[string]struct {
		start   start
		promise string
	}{
		"textbook":                 {handWritten{onError: unknown, answer: noRowIsRollback}.start, lost},
		"commit-error-is-rollback": {handWritten{onError: rollback, answer: fenceFirst}.start, lost},
		"panic":                    {handWritten{onError: unknown, answer: panics}.start, suite.NoPanic},
		"error-is-rollback":        {withPolicy(flawed.ErrorIsRollback), lost},
		"open-is-rollback":         {withPolicy(flawed.OpenIsRollback), lost},
		"fence-result-ignored":     {withPolicy(flawed.FenceResultIgnored), lost},
		"fence-error-ignored":      {withPolicy(flawed.FenceErrorIgnored), lost},
		"third-check-gives-up":     {withPolicy(flawed.ThirdCheckGivesUp), lost},
		"old-is-rollback":          {withPolicy(flawed.OldIsRollback), lost},
		"null-is-commit":           {withPolicy(flawed.NullIsCommit), phantom},
		"error-is-commit":          {withPolicy(flawed.ErrorIsCommit), phantom},
		"any-record-commits":       {withPolicy(flawed.AnyRecordCommits), phantom},
		"null-is-unknown":          {withPolicy(flawed.NullIsUnknown), stuck},
		"always-unknown":           {withPolicy(flawed.AlwaysUnknown), stuck},
	} {
		t.Run(name, func(t *testing.T) {
			config := configFor(t, c.start)
			if c.promise == stuck {
				config.Patience = 50 * time.Millisecond
			}
			for _, seed := range suite.Seeds(t) {
				finding := find(t, config, suite.Options{Seed: seed})
				if finding.Promise != c.promise || finding.Steps > 4 {
					t.Errorf("seed %d: want %q broken in at most 4 steps, got:\n%s", seed, c.promise, finding.Story)
				}
				t.Log(finding.Story)
			}
		})
	}
}

func TestStackASetUpThatWouldTestNothingIsRefused(t *testing.T) {
	good := configFor(t, startService)
	for want, spoil := range map[string]func(*listener.Config){
		"wrote the id to table order": func(c *listener.Config) { c.Table = "order" },
		"never sent":                  func(c *listener.Config) { c.Committed = "SELECT ?" },
		"returns no row":              func(c *listener.Config) { c.Committed += " AND FALSE" },
		"running Config.Committed":    func(c *listener.Config) { c.Committed = "SELEC" },
		"no disk": func(c *listener.Config) {
			c.Start = func(string) (listener.Service, error) { return listener.Service{}, errors.New("no disk") }
		},
		"did not call its producer": func(c *listener.Config) {
			c.Start = func(dsn string) (listener.Service, error) {
				service, err := startService(dsn)
				service.Send = func(context.Context, rocketmq.TransactionProducer, string) error { return nil }
				return service, err
			}
		},
	} {
		config := good
		spoil(&config)
		if _, err := listener.Find(config, suite.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
