package sim

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
)

// testTimers are those of real runs.
var testTimers = Timers{Timeout: 3 * time.Second, Interval: time.Second, OpBatch: 50 * time.Millisecond, CheckMax: 150}

func play(t *testing.T, text string, policy targets.Policy) *Result {
	t.Helper()
	script, err := Parse(strings.ReplaceAll(text, ";", "\n"))
	if err != nil {
		t.Fatal(err)
	}
	result, err := Run(script, Service{Policy: policy})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// count counts events of a kind; of deliveries, only the observer's.
func count(events []history.Event, kind history.Kind) (n int) {
	for _, e := range events {
		if e.Kind == kind && (kind != history.Deliver || e.Consumer == "") {
			n++
		}
	}
	return n
}

func TestBrokerBehaviours(t *testing.T) {
	for _, c := range []struct {
		name, script              string
		policy                    targets.Policy
		checks, visible, discards int
	}{
		{"a prompt commit is never checked", "order a", nil, 0, 1, 0},
		{"two commits deliver twice", "order a duplicate-end", nil, 0, 2, 0},
		{"a commit wins after a rollback", "order a hold-commit", flawed.NullIsRollback, 1, 1, 0},
		{"a retried half is delivered twice", "order a drop-half-reply", nil, 1, 2, 0},
		{"an op retires one copy only", "order a hold-commit", nil, 2, 2, 0},
		{"a late answer retires an outdated copy", "order a drop-end+delay-answer", nil, 2, 2, 0},
		{"the check limit", "order a drop-end", flawed.AlwaysUnknown, 15, 0, 1},
		{"the count rises with nobody connected", "order a drop-end; wait 1s; outage cut-broker 10m", nil, 0, 0, 1},
		{"a commit after the discard is delivered", "setup max=1; order a drop-end", nil, 1, 1, 1},
		{"a buffered op is not seen", "setup batch=4s; order a work=29s", nil, 1, 2, 0},
		{"one that left the buffer is", "setup batch=4s; order a work=26s", nil, 0, 1, 0},
		{"a crash loses buffered ops", "order a; wait 1s; outage kill-broker 1s", nil, 1, 2, 0},
		{"but not written ones", "order a; wait 4s; outage kill-broker 1s", nil, 0, 1, 0},
		{"a crash rewinds the scan", "order a drop-end; wait 34s; outage kill-broker 1s", nil, 2, 2, 0},
		{"unless the cursor is on disk", "order a drop-end; wait 36s; outage kill-broker 1s", nil, 1, 1, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := play(t, c.script, c.policy)
			got := [...]int{count(r.History, history.Check), count(r.History, history.Deliver), count(r.History, history.Discard)}
			if want := [...]int{c.checks, c.visible, c.discards}; got != want {
				t.Errorf("checks, visible, discards = %v, want %v\n%s", got, want, strings.Join(r.Log(), "\n"))
			}
		})
	}
}

func TestFirstCheckComesInTheFirstRoundAfterTheTimeout(t *testing.T) {
	for script, want := range map[string]time.Duration{
		"wait 23s; order a drop-end": 30 * time.Second,
		"wait 25s; order a drop-end": time.Minute,
	} {
		events := play(t, script, nil).History
		check := events[slices.IndexFunc(events, func(e history.Event) bool { return e.Kind == history.Check })]
		if got := check.T.Sub(0).Truncate(time.Second); got != want {
			t.Errorf("%s: the first check came at %v, want %v", script, got, want)
		}
	}
}

func TestReferencePassesEveryPlan(t *testing.T) {
	fired := map[string]bool{}
	for i, plan := range faults.Combinations(faults.Transactional, 3) {
		for seed := range uint64(3) {
			events, err := One(plan, targets.FencedPolicy, testTimers, uint64(i)*seed)
			if err != nil {
				t.Fatal(err)
			}
			if report := oracles.Check(events); report.Verdict != oracles.Pass {
				t.Errorf("%v, seed %d: %v %v %v", plan, uint64(i)*seed, report.Verdict, report.Findings, report.Missing)
			}
			for _, e := range events {
				fired[e.Name] = fired[e.Name] || e.Kind == history.Hit
			}
		}
	}
	for _, name := range faults.Transactional.Names() {
		if !fired[name] {
			t.Errorf("%s never fired", name)
		}
	}
}

func TestEveryOutageIsModelled(t *testing.T) {
	for _, info := range faults.Outages() {
		if info.Outage == faults.AddInstance {
			continue // the model has no rebalance
		}
		r := play(t, "order a drop-end; wait 1s; outage "+string(info.Outage)+" 10m", nil)
		if spent := count(r.History, history.Discard) > 0; spent != info.SpendsChecks {
			t.Errorf("%s: the budget was spent: %v, want %v", info.Outage, spent, info.SpendsChecks)
		}
	}
}

// BenchmarkSimulation reports virtual time over real time, at the broker's
// default timers. The ratio falls as traffic rises, so it is given for several rates.
func BenchmarkSimulation(b *testing.B) {
	plans := faults.Combinations(faults.Transactional, 2)
	for _, gap := range []time.Duration{10 * time.Second, 3 * time.Second, time.Second} {
		script := Script{Seed: 1, Instances: 2}
		const orders = 200
		for i := range orders {
			script.Steps = append(script.Steps, Step{Verb: Order, ID: strconv.Itoa(i), Plan: plans[i%len(plans)]}, Step{Verb: Wait, For: gap})
		}
		b.Run("a-faulty-order-every-"+gap.String(), func(b *testing.B) {
			b.ReportAllocs()
			var virtual float64
			for b.Loop() {
				result, err := Run(script, Service{})
				if err != nil {
					b.Fatal(err)
				}
				virtual += result.Elapsed.Seconds()
			}
			b.ReportMetric(virtual/b.Elapsed().Seconds(), "x-real-time")
			b.ReportMetric(float64(b.N*orders)/b.Elapsed().Seconds(), "orders/s")
		})
	}
}
