//go:build stack

package txlog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/internal/remoting"
)

// drainerEnv makes the test binary a listener: "kind nameserver group dsn".
const drainerEnv = "TXLOG_DRAINER"

// BenchmarkStackDrain leaves CHECKBACK_HALVES committed transactions undecided,
// and measures how a listener in a process of its own settles them. The rate is
// from the first delivery until every message has been delivered once.
func BenchmarkStackDrain(b *testing.B) {
	halves, err := strconv.Atoi(cmp.Or(os.Getenv("CHECKBACK_HALVES"), "20000"))
	if err != nil || halves < 1 || halves > 2_000_000 {
		b.Fatal("CHECKBACK_HALVES must be from 1 to 2000000")
	}
	drain(b, "txlog", min(halves, 20_000)) // a cold broker is slow, and makes duplicates by itself
	// The first two use the driver's defaults. The third saves a round trip a
	// query, with interpolateParams.
	for _, kind := range []string{"txlog", "select-per-check", "tuned-select"} {
		b.Run(kind, func(b *testing.B) {
			var d drained
			for b.Loop() {
				d = drain(b, kind, halves)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(halves)/d.took.Seconds(), "halves/s")
			b.ReportMetric(float64(d.duplicates), "duplicates")
			b.ReportMetric(d.lasted.Seconds(), "s-to-last-copy")
			b.ReportMetric(float64(d.checks)/float64(halves), "checks/half")
			if d.peakKB > 0 {
				b.ReportMetric(float64(d.peakKB)*1024/1e6, "peak-MB")
			}
		})
	}
}

type drained struct {
	took, lasted       time.Duration // until the last new message, and the last of any
	duplicates, checks int64
	peakKB             int
}

func drain(b *testing.B, kind string, halves int) drained {
	ctx, c, dsn := b.Context(), newChannel(b), newDatabase(b)
	checkAfter := func(ms string) {
		if err := c.broker.Configure(ctx, "transactionTimeOut", ms); err != nil {
			b.Fatal(err)
		}
	}
	checkAfter("3600000")
	loadHalves(b, c, dsn, halves)
	half := remoting.Queue{Topic: remoting.HalfTopic}
	loaded := must(c.broker.MaxOffset(ctx, half)) // each check-back appends a copy
	stop := startDrainer(b, kind, c, dsn)
	checkAfter("3000")

	limit := time.Minute + time.Duration(halves)*2*time.Millisecond
	count := func() int64 { return must(c.broker.MaxOffset(ctx, c.queue)) }
	// Reading would take CPU from the drain, so it waits until it may be the last.
	if !must(pause.Until(ctx, 50*time.Millisecond, limit, func() bool { return count() >= int64(halves) })) {
		b.Fatalf("%s delivered %d of %d in %v", kind, count(), halves, limit)
	}
	seen := c.newReader()
	if !must(pause.Until(ctx, 50*time.Millisecond, limit, func() bool { return len(seen.read(ctx)) == halves })) {
		b.Fatalf("%s delivered %d of %d in %v", kind, len(seen.keys), halves, limit)
	}
	// Duplicates come until the broker has passed every half. A storm is cut short.
	passed := func() bool {
		return must(c.broker.ConsumerOffset(ctx, remoting.ScanGroup, half)) >= must(c.broker.MaxOffset(ctx, half))
	}
	settled := must(pause.Until(ctx, 200*time.Millisecond, 20*time.Second, passed))
	last, _, err := c.broker.Pull(ctx, c.queue, count()-1, time.Second)
	result := drained{
		lasted:     time.Duration(must(last, err)[0].StoredAt-seen.first) * time.Millisecond,
		took:       time.Duration(max(1, seen.newest-seen.first)) * time.Millisecond,
		duplicates: count() - int64(halves),
		checks:     must(c.broker.MaxOffset(ctx, half)) - loaded,
		peakKB:     stop(),
	}
	if !settled { // the next listener must find the broker idle
		defer startDrainer(b, "txlog", c, dsn)()
		if !must(pause.Until(ctx, 200*time.Millisecond, limit, passed)) {
			b.Fatalf("the storm that %s left did not end in %v", kind, limit)
		}
	}
	return result
}

// loadHalves commits n records, and leaves a half for each.
func loadHalves(b *testing.B, c *channel, dsn string, n int) {
	db := connect(b, dsn)
	openLog(b, db)
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fresh(fmt.Sprintf("%016d", i))
	}
	for some := range slices.Chunk(keys, 1000) {
		const row = "(?, 'committed', UNIX_TIMESTAMP())"
		must(db.Exec("INSERT INTO tx_log VALUES "+row+strings.Repeat(","+row, len(some)-1), arguments(some)...))
	}
	sends, ctx := errgroup.WithContext(b.Context())
	sends.SetLimit(32)
	for _, key := range keys {
		sends.Go(func() error { return c.leaveHalf(ctx, key) })
	}
	if err := sends.Wait(); err != nil {
		b.Fatal(err)
	}
}

// startDrainer runs a listener until stop, which returns its peak resident
// memory, or 0 where the system does not tell.
func startDrainer(b *testing.B, kind string, c *channel, dsn string) (stop func() (peakKB int)) {
	child := exec.CommandContext(b.Context(), must(os.Executable()))
	child.Env = append(os.Environ(), drainerEnv+"="+strings.Join([]string{kind, c.NameServers[0], c.Group, dsn}, " "))
	child.Stderr = os.Stderr
	input := must(child.StdinPipe())
	if err := child.Start(); err != nil {
		b.Fatal(err)
	}
	eventually(b, "the listener is registered", c.registered)
	return func() (peakKB int) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", child.Process.Pid))
		if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
			peakKB = must(strconv.Atoi(strings.Fields(rest)[0]))
		}
		if err := errors.Join(input.Close(), child.Wait()); err != nil {
			b.Fatalf("the listener failed: %v", err)
		}
		return peakKB
	}
}

// serveDrainer answers check-backs until its input ends.
func serveDrainer(kind, nameServer, group, dsn string) {
	ctx := context.Background()
	c := must(mysql.ParseDSN(dsn))
	c.InterpolateParams = kind == "tuned-select"
	db := sql.OpenDB(must(mysql.NewConnector(c)))
	if kind == "txlog" {
		listener := &Listener{Store: must(Open(ctx, db, "tx_log"))}
		must(StartProducer(Config{NameServers: []string{nameServer}, Group: group, Topics: []string{group}}, listener))
	} else {
		config := Config{NameServers: []string{nameServer}, Group: group, Topics: []string{group}, Heartbeat: time.Hour}
		plain := must(rocketmq.NewTransactionProducer(selectPerCheck(db),
			producer.WithNsResolver(primitive.NewPassthroughResolver(config.NameServers)),
			producer.WithGroupName(group), producer.WithInstanceName(group)))
		must(0, plain.Start())
		must(startHeartbeat(config, group)) // in place of a first send
	}
	must(io.Copy(io.Discard, os.Stdin))
}

// selectPerCheck is the usual listener, on the client's one goroutine.
func selectPerCheck(db *sql.DB) checker {
	return func(half *primitive.MessageExt) primitive.LocalTransactionState {
		var found string
		if db.QueryRow("SELECT state FROM tx_log WHERE id = ?", half.GetProperty(KeyProperty)).Scan(&found) != nil {
			return unknown
		}
		return primitive.CommitMessageState
	}
}
