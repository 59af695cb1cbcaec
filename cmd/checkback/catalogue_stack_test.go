//go:build stack

package main

import (
	"testing"

	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/targets/orders"
)

// TestCatalogue checks every verdict that the documentation promises. It takes
// too long for "make test"; "make catalogue" runs it.
func TestCatalogue(t *testing.T) {
	expect := func(name string, mode orders.Mode) {
		t.Run(mode.Name+"/"+name, func(t *testing.T) {
			eachSeed(t, func(t *testing.T, seed string) {
				run := launch(t, name, "--target", mode.Name, "--seed", seed)
				status, s := run.wait(), run.summary()
				t.Logf("%s %v; %d committed, %d check-backs, %d duplicates", s.Verdict, s.Violations, s.Counts.Committed, s.Counts.Checks, s.Counts.Duplicates)
				if !mode.Flawed() && status != 0 {
					t.Errorf("exit status %d", status)
				}
				for _, invariant := range mode.Breaks {
					if status != 1 || s.Violations[oracles.Invariant(invariant)] == 0 {
						t.Errorf("exit status %d, want 1 with %s", status, invariant)
					}
				}
			})
		})
	}
	for _, mode := range orders.Modes() {
		switch {
		case mode.Flawed():
			expect(mode.CaughtBy, mode)
		case mode.Name == "reference":
			for _, sc := range scenario.Builtin() {
				expect(sc.Name, mode)
			}
		case mode.Name == "orderly": // elsewhere it is the reference
			expect("ordering", mode)
		default:
			for _, name := range []string{"release", "interleavings", "crash"} {
				expect(name, mode)
			}
		}
	}
}
