//go:build stack

package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/go-sql-driver/mysql"
	"github.com/klauspost/compress/zstd"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

func TestStackReleasePassesTheReference(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed string) {
		run := launch(t, "--seed", seed, "--keep")
		stack, s := run.kept(), run.summary()
		t.Logf("%s: %d committed, %d check-backs, backlog peak %d", s.Verdict, s.Counts.Committed, s.Counts.Checks, s.Backlog.Peak)
		if s.Verdict != oracles.Pass || s.Counts.Checks < 100 || s.Backlog.Peak == 0 || s.Backlog.Final != 0 {
			t.Errorf("verdict %s, %d check-backs, backlog %+v", s.Verdict, s.Counts.Checks, s.Backlog)
		}
		orders, points := stack.count(t, "orders"), stack.count(t, "points_ledger")
		if c := s.Counts; c.Committed != orders || c.Delivered != orders || c.Applied["points"] != points || c.Requested-c.Warmup != 6000 {
			t.Errorf("SQL counts %d orders and %d points; the summary has %+v", orders, points, c)
		}
		if status := run.interrupt(); status != 0 {
			t.Errorf("exit status %d", status)
		}
		if stack.db.Ping() == nil {
			t.Error("MySQL is still up")
		}
		account, err := mysql.ParseDSN(stack.dsn)
		check(t, err)
		assertNowhere(t, run.dir, account.Passwd)
	})
}

func assertNowhere(t *testing.T, dir, secret string) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err == nil && strings.HasSuffix(path, ".zst") {
			text, err = zstd.DecodeTo(nil, text)
		}
		if strings.Contains(string(text), secret) {
			t.Errorf("%s holds a secret", path)
		}
		return err
	}))
}

func TestStackReleaseCatchesTheTextbookListener(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed string) {
		run := launch(t, "--target", "null-is-rollback", "--seed", seed, "--keep")
		plan := run.await(`--plan (\S+)`)
		stack, s := run.kept(), run.summary()
		t.Logf("%s: %v, simplest plan %s", s.Verdict, s.Violations, plan)
		if plan != "hold-begin+drop-end" && plan != "hold-commit+drop-end" {
			t.Errorf("the rerun command has the plan %s", plan)
		}
		orders, consumed := stack.count(t, "orders"), consumeAll(t, stack.nameServer, s.Counts.Delivered)
		if lost := s.Violations[oracles.Lost]; lost == 0 || lost != orders-len(consumed) {
			t.Errorf("%d reported lost; there are %d orders and %d messages", lost, orders, len(consumed))
		}
		for _, f := range s.Findings {
			if f.Invariant == oracles.Lost && (stack.count(t, "orders WHERE order_no = '"+f.ID+"'") != 1 || consumed[f.ID]) {
				t.Errorf("%s is reported lost, but has no order or has a message", f.ID)
			}
		}
		if status := run.interrupt(); status != 1 {
			t.Errorf("exit status %d", status)
		}
	})
}

// consumeAll reads the orders topic with RocketMQ's own client, which shares no
// code with the harness, until it has the expected keys and then falls quiet.
func consumeAll(t *testing.T, nameServer string, expected int) map[string]bool {
	rlog.SetLogLevel("fatal")
	c, err := rocketmq.NewPushConsumer(
		consumer.WithNsResolver(primitive.NewPassthroughResolver([]string{nameServer})),
		consumer.WithGroupName("witness"), consumer.WithInstance(t.Name()),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	check(t, err)
	var mu sync.Mutex
	keys, last := map[string]bool{}, time.Now()
	check(t, c.Subscribe("order-events", consumer.MessageSelector{}, func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		mu.Lock()
		defer mu.Unlock()
		for _, m := range batch {
			keys[strings.TrimSpace(m.GetKeys())], last = true, time.Now()
		}
		return consumer.ConsumeSuccess, nil
	}))
	check(t, c.Start())
	_, err = pause.Until(t.Context(), 100*time.Millisecond, time.Minute, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(keys) >= expected && time.Since(last) > time.Second
	})
	check(t, err)
	check(t, c.Shutdown())
	return keys
}

// One run shows a stall, Ctrl-C and a masked secret, to save starting three stacks.
func TestStackStallAndInterrupt(t *testing.T) {
	const secret = "hunter2-hunter2"
	t.Setenv("TOKEN", secret)
	target := editedTarget(t, `"{checkback}", "serve", "reference"`, `"sh", "-c", "echo token ${TOKEN}; exec \"$0\" serve reference", "{checkback}"`)
	run := launch(t, "--target", target, write(t, "stall.toml", `rate = 100
duration = "10m"
[[outage]]
name = "pause-service"
at = "1s"
for = "2s"`))
	run.await(`load +requested \d{4}`)
	if status, s := run.interrupt(), run.summary(); status != 2 || s.Verdict != oracles.Inconclusive || s.Counts.Delivered == 0 {
		t.Errorf("after Ctrl-C: exit status %d, verdict %s, counts %+v", status, s.Verdict, s.Counts)
	}
	assertNowhere(t, run.dir, secret)

	events := run.events()
	var from history.Time
	for _, e := range events[""] {
		if e.Kind == history.Fault && e.On {
			from = e.T
		}
	}
	// The outage is recorded just before the signal is sent, and lasts at least 2 s.
	to, stalled := from.Add(2*time.Second), 0
	for id, own := range events {
		if planned := own[0].T; own[0].Kind == history.Invoke && planned > from.Add(100*time.Millisecond) && planned < to {
			stalled++
			for _, e := range own {
				if e.Kind == history.Reply && e.T < to {
					t.Errorf("%s was answered %s before the stall ended", id, to.Sub(e.T))
				}
			}
		}
	}
	// They are over a tenth of all requests, so they lift the 99th percentile to nearly the whole stall.
	if latency := run.summary().Latency[oracles.SendLatency]; stalled < 189 || latency.P99 < 1500 {
		t.Errorf("%d requests were planned in the stall; send_latency is %+v", stalled, latency)
	}
}

func TestStackBadTargetsAreSetUpErrors(t *testing.T) {
	for want, edit := range map[string][]string{
		`exited by itself \(exit status 7\)`:              {`"{checkback}", "serve", "reference"`, `"sh", "-c", "exit 7"`},
		"inserted in `order.order_no`.*`orders.order_no`": {`insert = "orders"`, `insert = "order"`},
	} {
		t.Run(edit[1], func(t *testing.T) {
			run := launch(t, "--target", editedTarget(t, edit...))
			run.await("^checkback: .*" + want)
			if status := run.wait(); status != exitError {
				t.Errorf("exit status %d", status)
			}
		})
	}
}

func TestStackReconcileRevivesCommittedHalves(t *testing.T) {
	// Two check-backs are all that the broker allows, and both are wasted.
	run := launch(t, "--keep", write(t, "exhaust.toml", `rate = 20
duration = "1s"
[broker]
check_max = 2
[[plan]]
faults = "drop-end+drop-check+drop-answer"
share = 0.3
[[plan]]
faults = "fail-commit+drop-check+drop-answer"
share = 0.2`))
	stack, lost := run.kept(), run.summary().Violations[oracles.Lost]
	reconcile := func(want string, flags ...string) {
		t.Helper()
		status, stdout, stderr := command(t, append([]string{"reconcile", "--target", "reference", "--namesrv", stack.nameServer, "--mysql", stack.dsn}, flags...)...)
		if status != 0 || !strings.Contains(stdout, want) {
			t.Fatalf("reconcile %s: exit status %d, and no %q in\n%s%s", flags, status, want, stdout, stderr)
		}
	}
	missing := func() int { return stack.count(t, "orders") - stack.count(t, "points_ledger") }
	if lost == 0 || missing() != lost {
		t.Fatalf("%d lost, %d orders with no points", lost, missing())
	}
	found := fmt.Sprintf("of which %d committed and not delivered", lost)
	reconcile(found)
	reconcile("no row has this key")
	reconcile(found, "--revive")
	if repaired, _ := pause.Until(t.Context(), 100*time.Millisecond, time.Minute, func() bool { return missing() == 0 }); !repaired {
		t.Fatalf("%d orders still have no points", missing())
	}
	reconcile("of which 0 committed and not delivered")
}
