//go:build stack

package binlog_test

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/containers"
	"github.com/checkback/checkback/internal/binlog"
	"github.com/checkback/checkback/internal/relay"
)

var version = flag.String("mysql", "", "the version of MySQL to test against, if not the default")

// bench is a real MySQL with empty tables, and what a reader has reported.
type bench struct {
	*testing.T
	server *containers.MySQL
	config *mysql.Config
	db     *sql.DB

	mu   sync.Mutex
	seen []binlog.Transaction
}

func newBench(t *testing.T, server *containers.MySQL) *bench {
	t.Helper()
	config, err := mysql.ParseDSN(server.RootDSN())
	require.NoError(t, err)
	config.MultiStatements, config.Logger = true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	require.NoError(t, err)
	b := &bench{T: t, server: server, config: config, db: sql.OpenDB(connector)}
	b.db.SetMaxIdleConns(0) // no session's settings outlast one call of run
	t.Cleanup(func() { _ = b.db.Close() })
	b.run(`DROP TABLE IF EXISTS orders, other, kinds;
		CREATE TABLE orders (id INT PRIMARY KEY, state VARCHAR(20), doc JSON); CREATE TABLE other LIKE orders`)
	return b
}

func (b *bench) run(statements string) {
	b.Helper()
	_, err := b.db.Exec(statements)
	require.NoError(b, err)
}

func (b *bench) tryFollow(tables ...string) (*binlog.Reader, error) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	return binlog.Follow(ctx, binlog.Config{DSN: b.config.FormatDSN(), Tables: tables, Each: func(t binlog.Transaction) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.seen = append(b.seen, t)
	}})
}

func (b *bench) follow(tables ...string) *binlog.Reader {
	b.Helper()
	r, err := b.tryFollow(tables...)
	require.NoError(b, err)
	b.Cleanup(r.Close)
	return r
}

func (b *bench) catchUp(r *binlog.Reader) error {
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	return r.CatchUp(ctx)
}

// take returns the transactions committed since the last call.
func (b *bench) take(r *binlog.Reader) (taken []binlog.Transaction) {
	b.Helper()
	require.NoError(b, b.catchUp(r))
	b.mu.Lock()
	defer b.mu.Unlock()
	taken, b.seen = b.seen, nil
	return taken
}

func describe(transactions []binlog.Transaction) (lines []string) {
	row := func(r binlog.Row) string {
		id, _ := r.Get("ID")
		state, _ := r.Get("state")
		return id + state
	}
	for _, t := range transactions {
		var changes []string
		for _, c := range t.Changes {
			changes = append(changes, fmt.Sprintf("%s %s %s>%s", c.Op, c.Table, row(c.Before), row(c.After)))
		}
		lines = append(lines, strings.Join(changes, ", "))
	}
	return lines
}

func TestStackReader(t *testing.T) {
	server, err := containers.RunMySQL(t.Context(), containers.WithVersion(*version))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Terminate(t.Context())) })
	for _, c := range []struct {
		name string
		test func(*bench)
	}{
		{"transactions", testTransactions}, {"values", testValues}, {"unreadable", testUnreadable},
		{"settings", testSettings}, {"cuts", testCuts}, {"crash", testCrash}, {"reset", testReset},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(newBench(t, server)) })
	}
}

func testTransactions(b *bench) {
	b.run("INSERT INTO orders (id) VALUES (99)")
	r := b.follow("Orders")
	require.Empty(b, b.take(r))
	now := func() (micros int64) {
		require.NoError(b, b.db.QueryRow("SELECT CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED)").Scan(&micros))
		return micros
	}
	before := now()
	b.run(`BEGIN; INSERT INTO orders (id, state) VALUES (1, 'new'), (2, 'new'); INSERT INTO other (id) VALUES (1);
		SAVEPOINT s; INSERT INTO orders (id) VALUES (3); ROLLBACK TO s;
		UPDATE orders SET state = 'paid' WHERE id = 1; DELETE FROM orders WHERE id = 2; COMMIT`)
	after := now()
	got := b.take(r)
	require.Equal(b, []string{"insert Orders >1new, insert Orders >2new, update Orders 1new>1paid, delete Orders 2new>"}, describe(got))
	require.WithinRange(b, got[0].Committed, time.UnixMicro(before), time.UnixMicro(after))

	b.run(`BEGIN; INSERT INTO orders (id) VALUES (4); ROLLBACK; INSERT INTO other (id) VALUES (2); FLUSH BINARY LOGS;
		ALTER TABLE orders ADD COLUMN front INT FIRST; INSERT INTO orders (id) VALUES (5);
		XA START 'a'; INSERT INTO orders (id) VALUES (6); XA END 'a'; XA PREPARE 'a'; XA ROLLBACK 'a';
		XA START 'b'; INSERT INTO orders (id) VALUES (7); XA END 'b'; XA COMMIT 'b' ONE PHASE;
		SET binlog_transaction_compression = ON; INSERT INTO orders (id, doc) VALUES (8, JSON_QUOTE(REPEAT('a', 5000)));
		XA START 'c'; INSERT INTO orders (id) VALUES (9); XA END 'c'; XA PREPARE 'c'; XA COMMIT 'c'; FLUSH BINARY LOGS`)
	require.Equal(b, []string{"insert Orders >5", "insert Orders >7", "insert Orders >8", "insert Orders >9"}, describe(b.take(r)))

	// A write to a table with no transactions makes the server log rows that it then rolls back.
	b.run(`ALTER TABLE other ENGINE = MyISAM; BEGIN; INSERT INTO orders (id) VALUES (10); SAVEPOINT s;
		INSERT INTO orders (id) VALUES (11); INSERT INTO other (id) VALUES (3); ROLLBACK TO S; COMMIT;
		BEGIN; SAVEPOINT t; INSERT INTO orders (id) VALUES (12); INSERT INTO other (id) VALUES (4); ROLLBACK TO t; COMMIT`)
	require.Equal(b, []string{"insert Orders >10"}, describe(b.take(r)))
	r.Close()
	require.ErrorContains(b, b.catchUp(r), "closed")

	r = b.follow()
	b.run("INSERT INTO other (id) VALUES (5); CREATE TABLE kinds SELECT 6 AS id")
	require.Equal(b, []string{"insert other >5", "insert kinds >6"}, describe(b.take(r)))
}

func testValues(b *bench) {
	columns := []struct{ kind, literal, want string }{
		{"YEAR", "2026", "2026"},
		{"BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"},
		{"MEDIUMINT", "-1", "-1"},
		{"BIT(64)", "0xFFFFFFFFFFFFFFFF", "18446744073709551615"},
		{"TINYINT UNSIGNED", "255", "255"},
		{"DECIMAL(20,2)", "-12.5", "-12.50"},
		{"DOUBLE", "0.25", "0.25"},
		{"JSON", `'{"a": 1}'`, `{"a":1}`},
		{"POINT", "POINT(0, 0)", "\x00\x00\x00\x00\x01\x01" + strings.Repeat("\x00", 19)},
		{"BINARY(4)", "0xFF00AB00", "\xff\x00\xab\x00"},
		{"VARBINARY(4)", "0xFF00", "\xff\x00"},
		{"CHAR(100)", "'订单'", "订单"},
		{"TEXT CHARSET gbk", "'订单'", "订单"},
		{"VARCHAR(9) CHARSET latin1", "'é€'", "é€"},
		{"VARCHAR(9) CHARSET utf16", "'ab'", "ab"},
		{"VARCHAR(9)", "''", ""},
		{"ENUM('UNPAID', 'PAID')", "'PAID'", "PAID"},
		{"ENUM('未付', '已付') CHARSET gbk", "'已付'", "已付"},
		{"SET('a', 'b', 'c')", "'c,a'", "a,c"},
		{"DATETIME(3)", "'2026-01-02 03:04:05.060'", "2026-01-02 03:04:05.060"},
		{"TIMESTAMP", "'2026-01-02 08:00:00'", "2026-01-02 00:00:00"},
	}
	var names, definitions, literals []string
	for i, c := range columns {
		names = append(names, fmt.Sprint("Col", i))
		definitions, literals = append(definitions, names[i]+" "+c.kind+" NULL"), append(literals, c.literal)
	}
	r := b.follow("kinds")
	b.run(fmt.Sprintf("SET time_zone = '+08:00'; CREATE TABLE kinds (%s); INSERT INTO kinds VALUES (%s); INSERT INTO kinds VALUES ()",
		strings.Join(definitions, ","), strings.Join(literals, ",")))
	got := b.take(r)
	full, empty := got[0].Changes[0].After, got[1].Changes[0].After
	require.Equal(b, names, full.Columns())
	for i, c := range columns {
		text, ok := full.Get(strings.ToUpper(names[i]))
		require.True(b, ok, c.kind)
		require.Equal(b, c.want, text, c.kind)
		_, ok = empty.Get(names[i])
		require.False(b, ok, c.kind)
	}
}

func testUnreadable(b *bench) {
	b.run(`INSERT INTO orders VALUES (1, 'new', JSON_OBJECT('n', 1, 'pad', REPEAT('a', 500)))`)
	for setting, value := range map[string]string{
		"binlog_format": "STATEMENT", "binlog_row_image": "MINIMAL", "binlog_row_value_options": "PARTIAL_JSON",
	} {
		r := b.follow("orders")
		b.run(fmt.Sprintf("SET %s = '%s'; UPDATE orders SET doc = JSON_SET(doc, '$.n', doc->'$.n' + 1)", setting, value))
		require.ErrorContains(b, b.catchUp(r), setting)
		require.ErrorContains(b, b.catchUp(r), setting)
	}
}

func testSettings(b *bench) {
	r := b.follow()
	b.run("SET GLOBAL binlog_row_metadata = MINIMAL; INSERT INTO orders (id) VALUES (1)")
	defer b.run("SET GLOBAL binlog_row_metadata = FULL")
	require.ErrorContains(b, b.catchUp(r), "binlog_row_metadata")
	_, err := b.tryFollow()
	require.ErrorContains(b, err, "binlog_row_metadata is MINIMAL")

	b.run(fmt.Sprintf(`SET GLOBAL binlog_row_metadata = FULL; CREATE USER weak;
		GRANT SELECT ON %s.* TO weak; GRANT REPLICATION CLIENT ON *.* TO weak`, b.config.DBName))
	defer b.run("DROP USER weak")
	b.config = b.config.Clone()
	b.config.User, b.config.Passwd = "weak", ""
	_, err = b.tryFollow()
	require.ErrorContains(b, err, "REPLICATION SLAVE")
}

// write commits transactions of two rows each, until the returned stop is called.
func (b *bench) write() (committed *atomic.Int64, stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var writers sync.WaitGroup
	var next atomic.Int64
	committed = new(atomic.Int64)
	b.db.SetMaxIdleConns(4)
	for range 4 {
		writers.Go(func() {
			for ctx.Err() == nil {
				_, err := b.db.Exec(fmt.Sprintf(`BEGIN; INSERT INTO orders VALUES (%d, '', JSON_QUOTE(REPEAT('a', 9000)));
					INSERT INTO orders (id) VALUES (-%[1]d); COMMIT`, next.Add(1)))
				if err == nil {
					committed.Add(1)
				} else {
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	b.Cleanup(stop)
	return committed, stop
}

func (b *bench) awaitMore(committed *atomic.Int64) {
	goal := committed.Load() + 100
	require.Eventually(b, func() bool { return committed.Load() >= goal }, time.Minute, time.Millisecond)
}

// requireTable checks that the transactions of write were reported whole, once
// each, and are exactly those that the table holds.
func (b *bench) requireTable(r *binlog.Reader) {
	want, got := map[string]int{}, map[string]int{}
	for _, line := range describe(b.take(r)) {
		got[line]++
	}
	var ids string
	require.NoError(b, b.db.QueryRow("SELECT /*+ SET_VAR(group_concat_max_len=9999999) */ GROUP_CONCAT(id) FROM orders WHERE id > 0").Scan(&ids))
	for id := range strings.SplitSeq(ids, ",") {
		want[fmt.Sprintf("insert orders >%s, insert orders >-%[1]s", id)] = 1
	}
	require.Equal(b, want, got)
}

// testCuts breaks every connection of the reader in mid-transaction.
func testCuts(b *bench) {
	var cuts atomic.Int64
	path, err := relay.Listen(b.config.Addr, func(link *relay.Link) {
		go func() { _, _ = io.Copy(link.Server, link.Client) }()
		if _, err := io.CopyN(link.Client, link.Server, 200_000+3001*cuts.Load()); err == nil {
			cuts.Add(1)
		}
	})
	require.NoError(b, err)
	b.Cleanup(path.Close)
	b.config = b.config.Clone()
	b.config.Addr = path.Addr()
	r := b.follow("orders")
	committed, stop := b.write()
	b.awaitMore(committed)
	b.run("FLUSH BINARY LOGS")
	b.awaitMore(committed)
	stop()
	b.requireTable(r)
	require.Greater(b, cuts.Load(), int64(4))
}

func testCrash(b *bench) {
	r := b.follow("orders")
	committed, stop := b.write()
	b.awaitMore(committed)
	require.NoError(b, b.server.Kill(b.Context()))
	down, cancel := context.WithTimeout(b.Context(), 300*time.Millisecond)
	defer cancel()
	require.ErrorIs(b, r.CatchUp(down), context.DeadlineExceeded)
	require.NoError(b, b.server.Start(b.Context()))
	b.awaitMore(committed)
	stop()
	b.requireTable(r)
}

func testReset(b *bench) {
	r := b.follow()
	if _, err := b.db.Exec("RESET BINARY LOGS AND GTIDS"); err != nil {
		b.run("RESET MASTER") // its name before 8.2
	}
	b.run("INSERT INTO orders (id) VALUES (1)")
	err := b.catchUp(r)
	require.Error(b, err)
	require.NotErrorIs(b, err, context.DeadlineExceeded)
}
