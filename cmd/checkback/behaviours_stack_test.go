//go:build stack

package main

import (
	"path/filepath"
	"testing"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

// These are the commands of docs/broker-behaviours.md. The idle producer is in TestCatalogue.
func TestCatalogueBrokerBehaviours(t *testing.T) {
	alone := func(t *testing.T, plan string, args ...string) (s oracles.Summary, hit int) {
		run := launch(t, append(args, "--plan", plan, "--duration", "2s")...)
		run.wait()
		s = run.summary()
		t.Logf("%s %v; %d hit, %d duplicates", s.Verdict, s.Violations, s.Hits[plan], s.Counts.Duplicates)
		return s, s.Hits[plan]
	}
	for name, plan := range map[string]string{"two commits": "duplicate-end", "a retried half": "drop-half-reply"} {
		t.Run(name, func(t *testing.T) {
			// A fence rightly rolls a retried half back if it comes first, so this takes the textbook listener.
			if s, hit := alone(t, plan, "--target", "null-is-rollback"); hit == 0 || s.Counts.Duplicates < hit/2 {
				t.Error("too few duplicates")
			}
		})
	}
	t.Run("a commit after a rollback", func(t *testing.T) {
		if s, hit := alone(t, "hold-commit", "--target", "null-is-rollback"); hit == 0 || s.Violations[oracles.Conflict] != hit || s.Counts.Undelivered > 0 {
			t.Error("want a conflict for each, and none lost")
		}
	})
	t.Run("a broker restart", func(t *testing.T) {
		file, err := filepath.Abs("../../examples/scenarios/broker-restart.toml")
		check(t, err)
		run := launch(t, file)
		status, again := run.wait(), 0
		for _, own := range run.events() {
			settled := false
			for _, e := range own {
				settled = settled || e.Kind == history.Apply
				if settled && e.Kind == history.Check {
					again++
					break
				}
			}
		}
		if t.Logf("%d were checked again after they were applied", again); status != 0 || again == 0 {
			t.Errorf("exit status %d", status)
		}
	})
	t.Run("a check storm", func(t *testing.T) {
		t.Setenv("ORDERS_CHECK_DELAY", "4500ms")
		run := launch(t, "--plan", "drop-end", "--duration", "2s")
		run.await(`checks \d{3}`)
		run.await(`settle`)
		run.await(`settle`)
		run.interrupt()
		s := run.summary()
		if t.Logf("%+v", s.Storm); s.Storm.ChecksPerHalf < 4 || s.Counts.Duplicates < 2*s.Hits["drop-end"] {
			t.Errorf("%d duplicates", s.Counts.Duplicates)
		}
	})
}
