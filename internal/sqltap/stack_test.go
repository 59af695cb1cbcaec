//go:build stack

package sqltap

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/containers"
)

// bench is a tap before a real MySQL with empty tables.
type bench struct {
	*testing.T
	tap    *Tap
	direct *sql.DB
	config *mysql.Config

	mu     sync.Mutex
	steps  []Step
	decide func(Step) Action
}

func open(t *testing.T, config *mysql.Config) *sql.DB {
	t.Helper()
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	require.NoError(t, err)
	db := sql.OpenDB(connector)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func newBench(t *testing.T, dsn string) *bench {
	t.Helper()
	config, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	config.MultiStatements = true
	b := &bench{T: t, direct: open(t, config), config: config.Clone()}
	_, err = b.direct.Exec(`DROP TABLE IF EXISTS orders, orders_log;
		CREATE TABLE orders (id VARCHAR(40) PRIMARY KEY, note LONGTEXT); CREATE TABLE orders_log LIKE orders`)
	require.NoError(t, err)
	b.tap, err = Listen(Config{Upstream: config.Addr, FindIDs: findIDs, Tables: testTables, Decide: func(step Step) Action {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.steps = append(b.steps, step)
		if b.decide == nil {
			return Action{}
		}
		return b.decide(step)
	}})
	require.NoError(t, err)
	t.Cleanup(b.tap.Close)
	b.config.Addr = b.tap.Addr()
	return b
}

// connect opens one connection through the tap.
func (b *bench) connect() *sql.Conn {
	conn, err := open(b.T, b.config).Conn(b.Context())
	require.NoError(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (b *bench) try(conn *sql.Conn, query string, args ...any) error {
	_, err := conn.ExecContext(b.Context(), query, args...)
	return err
}

func (b *bench) run(conn *sql.Conn, queries ...string) {
	b.Helper()
	for _, query := range queries {
		require.NoError(b, b.try(conn, query), query)
	}
}

// on takes action at the steps that match, and signals each.
func (b *bench) on(match func(Step) bool, action Action) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	met := make(chan struct{}, 100)
	b.decide = func(step Step) Action {
		if !match(step) {
			return Action{}
		}
		met <- struct{}{}
		return action
	}
	return met
}

// seen returns the steps since the last call, with transactions named A, B...
func (b *bench) seen() (steps []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	names := map[uint64]rune{}
	for _, s := range b.steps {
		if names[s.Txn] == 0 {
			names[s.Txn] = 'A' + rune(len(names))
		}
		text := fmt.Sprintf("%c %v%s", names[s.Txn], s.IDs, s.Table)
		if s.Commit {
			text += fmt.Sprint(" commit", s.Writes)
		}
		steps = append(steps, text)
	}
	b.steps = nil
	return steps
}

// stored lists the committed orders. With a lock, it waits for open transactions.
func (b *bench) stored(lock string) string {
	var ids sql.NullString
	require.NoError(b, b.direct.QueryRow("SELECT GROUP_CONCAT(id ORDER BY id) FROM orders "+lock).Scan(&ids))
	return ids.String
}

func insert(id string) string { return "INSERT INTO orders (id) VALUES ('" + id + "')" }

func isCommit(s Step) bool { return s.Commit }

func TestStackTap(t *testing.T) {
	server, err := containers.RunMySQL(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Terminate(t.Context())) })
	for name, test := range map[string]func(*bench){
		"steps": testSteps, "errors": testErrors, "deadlock": testDeadlock, "large": testLarge,
		"fail": testFail, "hold": testHold, "hang-up": testHangUp, "lose reply": testLoseReply, "outages": testOutages,
	} {
		t.Run(name, func(t *testing.T) { test(newBench(t, server.RootDSN())) })
	}
}

func testSteps(b *bench) {
	b.config.TLSConfig = "preferred"
	require.NoError(b, b.config.Apply(mysql.EnableCompression(true)))
	conn := b.connect()
	b.run(conn, insert("id-1"), "SELECT * FROM orders", "SELECT 'id-1'", "INSERT INTO orders_log SELECT * FROM orders WHERE id='id-1'")
	require.Equal(b, []string{"A [id-1]orders commit[{id-1 orders}]", "B [id-1]", "C [id-1] commit[]"}, b.seen())

	b.run(conn, "START TRANSACTION")
	require.NoError(b, b.try(conn, "INSERT INTO orders VALUES (?, ?), (?, ?)", "id-2", nil, 9_000_000_001, time.Now()))
	b.run(conn, "COMMIT AND CHAIN", insert("id-3"), "BEGIN", insert("id-4"), "ROLLBACK", "BEGIN", "COMMIT")
	require.Equal(b, []string{
		"A [id-2 9000000001]orders", "A [] commit[{id-2 orders} {9000000001 orders}]",
		"B [id-3]orders", "B [] commit[{id-3 orders}]", "C [id-4]orders",
	}, b.seen())

	b.run(conn, "SET autocommit=0", insert("id-5"), "commit", insert("id-6"), "SET autocommit=1")
	require.Equal(b, []string{"A [id-5]orders", "A [] commit[{id-5 orders}]", "B [id-6]orders", "B [] commit[{id-6 orders}]"}, b.seen())

	b.run(conn, "BEGIN; SELECT 1;"+insert("id-7")+"; COMMIT", "BEGIN;"+insert("id-8"), "COMMIT")
	require.Equal(b, []string{"A [id-7]orders commit[{id-7 orders}]", "B [id-8]orders", "B [] commit[{id-8 orders}]"}, b.seen())
	require.Zero(b, b.tap.Opaque())
}

func testErrors(b *bench) {
	conn := b.connect()
	b.run(conn, insert("id-taken"), "BEGIN", insert("id-1"), "SAVEPOINT s", insert("id-2"), "ROLLBACK TO SAVEPOINT `S`")
	require.ErrorIs(b, b.try(conn, insert("id-taken")), &mysql.MySQLError{Number: 1062})
	var level, code, message string
	require.NoError(b, conn.QueryRowContext(b.Context(), "SHOW WARNINGS").Scan(&level, &code, &message))
	require.Equal(b, "1062", code, "the tap's ping must not clear the diagnostics")
	require.Error(b, b.try(conn, "nonsense ?", 1))
	b.run(conn, "COMMIT")
	require.Equal(b, []string{"B [id-1]orders", "B [id-2]orders", "B [id-taken]orders", "B [] commit[{id-1 orders}]"}, b.seen()[1:])
}

func testDeadlock(b *bench) {
	victim, winner := b.connect(), b.connect()
	b.run(victim, "SET autocommit=0", insert("id-1"))
	// InnoDB rolls back the transaction that has written less.
	b.run(winner, "BEGIN", "INSERT INTO orders (id) VALUES ('a'), ('b'), ('c'), ('d'), ('e'), ('f')")
	won := make(chan error)
	go func() { won <- b.try(winner, "DELETE FROM orders WHERE id = CONCAT('id', '-1')") }()
	require.ErrorIs(b, b.try(victim, insert("a")), &mysql.MySQLError{Number: 1213})
	require.NoError(b, <-won)
	b.run(winner, "ROLLBACK")
	b.run(victim, insert("id-2"), "COMMIT")
	// The write of "a" has no id, so it takes the one before it.
	require.Equal(b, []string{"A [id-1]orders", "A [id-1]orders", "B [id-2]orders", "B [] commit[{id-2 orders}]"}, b.seen())
}

func testLarge(b *bench) {
	conn := b.connect()
	note := strings.Repeat("x", maxChunk) + " id-end"
	var back string
	require.NoError(b, conn.QueryRowContext(b.Context(), "SELECT '"+note+"' AS a").Scan(&back))
	require.True(b, back == note)
	b.on(func(Step) bool { return true }, Action{Fail: true})
	require.ErrorContains(b, b.try(conn, "DO '"+note+"'"), "on purpose")
	require.Equal(b, []string{"A [id-end]", "B [id-end]"}, b.seen())

	b.on(isCommit, Action{})
	b.config.MaxAllowedPacket = 1024 // so that the driver sends long data, and many packets of a file
	conn = b.connect()
	require.NoError(b, b.try(conn, "INSERT INTO orders VALUES (?, ?)", strings.Repeat("y", 9), "id-long "+note[:5000]))
	require.Equal(b, []string{"A [id-long]orders commit[{id-long orders}]"}, b.seen())

	_, err := b.direct.Exec("SET GLOBAL local_infile = ON")
	require.NoError(b, err)
	mysql.RegisterReaderHandler("rows", func() io.Reader { return strings.NewReader("file\t" + note[:400_000] + "\n") })
	b.run(conn, "LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE orders", insert("id-after"))
	require.Equal(b, "file,id-after,yyyyyyyyy", b.stored(""))
	require.Len(b, b.seen(), 1)
}

func testFail(b *bench) {
	conn := b.connect()
	b.on(isCommit, Action{Fail: true})
	failedCommit := &mysql.MySQLError{Number: 1180}
	require.ErrorIs(b, b.try(conn, insert("id-1")), failedCommit)
	require.ErrorIs(b, b.try(conn, "INSERT INTO orders (id) VALUES (?)", "id-2"), failedCommit)
	b.run(conn, "BEGIN", insert("id-3"))
	require.ErrorIs(b, b.try(conn, "COMMIT"), failedCommit)
	b.run(conn, "SET autocommit=0", insert("id-4"))
	require.ErrorIs(b, b.try(conn, "SET autocommit=1"), failedCommit)
	b.run(conn, "COMMIT")
	require.Empty(b, b.stored("FOR SHARE NOWAIT"))

	b.on(func(s Step) bool { return len(s.IDs) > 0 && s.IDs[0] == "id-6" }, Action{Fail: true})
	b.run(conn, insert("id-5"))
	require.ErrorIs(b, b.try(conn, insert("id-6")), &mysql.MySQLError{Number: 1105})
	b.run(conn, "COMMIT")
	require.Equal(b, "id-5", b.stored(""))
	steps := b.seen()
	require.Equal(b, "E [] commit[{id-5 orders}]", steps[len(steps)-1])
}

func testHold(b *bench) {
	conn := b.connect()
	release := make(chan struct{})
	held := b.on(isCommit, Action{Wait: release})
	b.run(conn, "BEGIN", insert("id-1"))
	done := make(chan error)
	go func() { done <- b.try(conn, "COMMIT") }()
	<-held
	b.run(b.connect(), insert("other"))
	require.Equal(b, "other", b.stored(""))
	close(release)
	require.NoError(b, <-done)
	b.run(conn, insert("id-2"))
	require.Equal(b, "id-1,id-2,other", b.stored(""))
}

func testHangUp(b *bench) {
	conn := b.connect()
	held := b.on(isCommit, Action{Wait: make(chan struct{})})
	b.run(conn, "BEGIN", insert("id-1"))
	ctx, hangUp := context.WithCancel(b.Context())
	go func() {
		<-held
		hangUp()
	}()
	_, err := conn.ExecContext(ctx, "COMMIT")
	require.ErrorIs(b, err, context.Canceled)
	require.Empty(b, b.stored("FOR SHARE"))
}

func testLoseReply(b *bench) {
	conn := b.connect()
	b.on(isCommit, Action{LoseReply: true})
	b.run(conn, "BEGIN", insert("id-1"))
	require.ErrorIs(b, b.try(conn, "COMMIT"), mysql.ErrInvalidConn)
	require.Equal(b, "id-1", b.stored(""))

	conn = b.connect()
	b.on(isCommit, Action{LoseReply: true, Fail: true})
	b.run(conn, "BEGIN", insert("id-2"))
	require.ErrorIs(b, b.try(conn, "COMMIT"), mysql.ErrInvalidConn)
	require.Equal(b, "id-1", b.stored("FOR SHARE NOWAIT"))
}

func testOutages(b *bench) {
	conn := b.connect()
	b.tap.Stall(true)
	done := make(chan error)
	go func() { done <- b.try(conn, insert("id-1")) }()
	time.Sleep(50 * time.Millisecond)
	require.Empty(b, b.stored(""))
	b.tap.Stall(false)
	require.NoError(b, <-done)

	held := b.on(isCommit, Action{Wait: make(chan struct{})})
	b.run(conn, "BEGIN", insert("id-2"))
	go func() { done <- b.try(conn, "COMMIT") }()
	<-held
	b.tap.Refuse(true)
	require.Error(b, <-done)
	require.Error(b, open(b.T, b.config).Ping())
	require.Equal(b, "id-1", b.stored("FOR SHARE"))
	b.tap.Refuse(false)
	b.run(b.connect(), "DO 1")
}
