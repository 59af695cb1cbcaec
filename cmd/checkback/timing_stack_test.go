//go:build stack

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

// passes waits for a run that must pass.
func (l *launched) passes() oracles.Summary {
	l.t.Helper()
	if status := l.wait(); status != 0 {
		l.t.Fatalf("exit status %d", status)
	}
	return l.summary()
}

func (l *launched) file(name string) string {
	l.t.Helper()
	text, err := os.ReadFile(filepath.Join(l.dir, name))
	check(l.t, err)
	return string(text)
}

func wantRacesWon(t *testing.T, s oracles.Summary, least int) {
	t.Helper()
	if t.Logf("races won: %v", s.Races); s.Races["paid"] < least || s.Races["closed"] < least {
		t.Errorf("want payment and close to win %d each", least)
	}
}

func TestStackTimeoutsCloseAnOrderOnce(t *testing.T) {
	run := launch(t, write(t, "s.toml", `
needs = "delayed"
rate = 30
duration = "2s"
plan = [
  { faults = "pay-first", share = 0.25 },
  { faults = "close-first", share = 0.25 },
  { faults = "redeliver", share = 0.15 },
  { faults = "fail-commit", share = 0.05 }, # a timer with no order
]
burst = { timers = 100, at = "5s" }
`), "--seed", "1")
	s := run.passes()
	wantRacesWon(t, s, 1)
	if closed, released := s.Counts.Transitions["unpaid>closed"], s.Counts.Applied["order-closer"]; closed != released {
		t.Errorf("%d orders were closed, and the stock of %d released", closed, released)
	}
}

func TestStackVersionsOrderWhatTheQueuesDoNot(t *testing.T) {
	run := launch(t, write(t, "s.toml", `
needs = "ordered"
rate = 20
duration = "2s"
hot_share = 0.5
plan = [
  { faults = "slow-apply+change-group", share = 0.2 },
  { faults = "change-group", share = 0.5 },
  { faults = "fail-apply", share = 0.1 },
  { faults = "redeliver", share = 0.1 },
]
`), "--seed", "1")
	s := run.passes()
	if want := 3*(s.Counts.Requested-s.Counts.Warmup) + s.Counts.Warmup; s.Counts.Applied["order-history"] < want {
		t.Errorf("applied %v, want three versions of each order", s.Counts.Applied)
	}
	// Slow applies hold first versions up in the hot queue, while later ones take another.
	if !strings.Contains(run.file("logs/service-1-1.log"), "reconciled a gap") {
		t.Error("no gap was reconciled")
	}
}

func TestCatalogueBothSidesWinRaces(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed string) {
		wantRacesWon(t, launch(t, "timeouts", "--seed", seed).passes(), 50)
	})
}

func TestCatalogueEveryTimerOfABurstIsAccountedFor(t *testing.T) {
	const timers = 50_000
	run := launch(t, write(t, "s.toml", `
rate = 5
duration = "2s"
burst = { timers = 50000, at = "30s" }
`))
	s := run.passes()
	if got := s.Counts.Topics[history.BurstTopic]; got != (oracles.Totals{Requested: timers, Committed: timers, Delivered: timers}) {
		t.Errorf("the timers add up to %+v", got)
	}
	lateness := s.Latency[oracles.TimerLateness]
	if t.Logf("lateness in ms: %+v", lateness); lateness.Count != timers {
		t.Errorf("want the lateness of all %d", timers)
	}
	if histogram := run.file("timer_lateness.hgrm"); !strings.Contains(histogram, " 50000") {
		t.Errorf("the histogram lacks some:\n%s", histogram)
	}
}
