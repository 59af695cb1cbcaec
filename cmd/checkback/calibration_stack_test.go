//go:build stack

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/sim"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
)

// The textbook listener tells more plans apart than a correct one, under which
// nearly all end alike.
func TestStackModelAgreesWithTheBroker(t *testing.T) {
	pairs := write(t, "pairs.toml", "rate = 100\nduration = '8s'\ninterleave = { max_faults = 2 }")
	calibrate(t, pairs, 70, "null-is-rollback", flawed.NullIsRollback)
}

func TestCatalogueModelAgreesOnTheTextbookListener(t *testing.T) {
	calibrate(t, "interleavings", 100, "null-is-rollback", flawed.NullIsRollback)
}

func TestCatalogueModelAgreesOnTheReference(t *testing.T) {
	calibrate(t, "interleavings", 100, "reference", targets.FencedPolicy)
}

// outcome is how one order ended. The count of its duplicates depends on timing.
type outcome struct {
	committed, delivered bool
	broken               string
}

func judgeOne(events []history.Event) (o outcome, duplicates int) {
	report := oracles.Check(events)
	o = outcome{report.Counts.Committed > 0, false, fmt.Sprint(slices.Sorted(maps.Keys(report.Violations)))}
	for _, e := range events {
		if e.Kind == history.Deliver && e.Consumer == "" {
			if o.delivered {
				duplicates++
			}
			o.delivered = true
		}
	}
	return o, duplicates
}

// allowed returns the outcomes that the model gives a plan over many timings,
// each with the fewest duplicates that came with it.
func allowed(t *testing.T, plan faults.Plan, policy targets.Policy, b scenario.Broker) map[outcome]int {
	const timings = 500
	outcomes := map[outcome]int{}
	for seed := range uint64(timings) {
		events, err := sim.One(plan, policy, sim.Timers{Timeout: b.TransactionTimeout, Interval: b.CheckInterval, OpBatch: b.OpBatchInterval, CheckMax: b.CheckMax}, seed+1)
		check(t, err)
		o, duplicates := judgeOne(events)
		if fewest, ok := outcomes[o]; !ok || duplicates < fewest {
			outcomes[o] = duplicates
		}
	}
	return outcomes
}

// met returns the faults that hit an order. One that was dealt may have found
// nothing to act on, and one that was not may have come by way of a batch.
func met(t *testing.T, events []history.Event) (plan faults.Plan) {
	for _, e := range events {
		if e.Kind == history.Hit {
			fault, err := faults.ParsePlan(e.Name)
			check(t, err)
			plan |= fault
		}
	}
	if plan.Validate() != nil {
		plan &^= faults.OnCheck // the check-back that they met was a needless one
	}
	return plan
}

func calibrate(t *testing.T, name string, leastPlans int, target string, policy targets.Policy) {
	sc, err := scenario.LoadScenario(name)
	check(t, err)
	eachSeed(t, func(t *testing.T, seed string) {
		run := launch(t, sc.Name, "--target", target, "--seed", seed)
		if status := run.wait(); status > 1 || (target == "reference" && status != 0) {
			t.Fatalf("exit status %d", status)
		}
		events := run.events()
		frame := slices.DeleteFunc(events[""], func(e history.Event) bool { return e.Kind != history.Run && e.Kind != history.Settled })
		delete(events, "")

		model, tried := map[faults.Plan]map[outcome]int{}, map[faults.Plan]int{}
		for id, own := range events {
			plan := met(t, own)
			if tried[plan]++; model[plan] == nil {
				model[plan] = allowed(t, plan, policy, sc.Broker)
			}
			got, duplicates := judgeOne(slices.Concat(frame, own))
			if fewest, ok := model[plan][got]; !ok || duplicates < fewest {
				var timeline strings.Builder
				check(t, results.Explain(&timeline, id, run.dir))
				t.Fatalf("%s gave %+v with %d duplicates; the model allows %+v\n%s", plan, got, duplicates, model[plan], &timeline)
			}
		}
		covered, exact := 0, 0
		for plan, n := range tried {
			if n >= 5 {
				covered++
			}
			if len(model[plan]) == 1 {
				exact++
			}
		}
		t.Logf("%d plans agree, %d of them on 5 orders or more; for %d the model allows one outcome only", len(tried), covered, exact)
		if covered < leastPlans {
			t.Errorf("only %d plans met 5 orders", covered)
		}
	})
}
