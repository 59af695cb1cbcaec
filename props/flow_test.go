package props

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/checkback/checkback/internal/sim"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
)

func TestFlowReference(t *testing.T) {
	t.Run("policy", func(t *testing.T) { Policy(t, targets.FencedPolicy) })
	t.Run("orders", func(t *testing.T) { OrderMachine(t, targets.StepOrder) })
	t.Run("all", func(t *testing.T) { Flow(t, Service{}) })
}

// Policies that differ from the reference, but never give a wrong answer.
func TestFlowAcceptsOtherSoundPolicies(t *testing.T) {
	var decided sync.Map
	for name, policy := range map[string]targets.Policy{
		"waits five minutes before it fences": func(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
			if c.Age < 5*time.Minute {
				return flawed.NullIsUnknown(ctx, e, c)
			}
			return targets.FencedPolicy(ctx, e, c)
		},
		"takes shortcuts to a commit": func(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
			d, _ := e.Remembered(c.ID)
			record, _ := e.ReadReplica(ctx, c.ID)
			exists, _ := e.OrderExists(ctx, c.ID)
			if d == targets.Commit || record == targets.Committed || exists {
				return targets.Commit
			}
			return targets.FencedPolicy(ctx, e, c)
		},
		"caches its decisions": func(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
			if d, ok := decided.Load(c.ID); ok {
				return d.(targets.Decision)
			}
			d := targets.FencedPolicy(ctx, e, c)
			if d != targets.Unknown {
				decided.Store(c.ID, d)
			}
			return d
		},
		"polls until its deadline": func(ctx context.Context, e targets.Evidence, c targets.Check) (d targets.Decision) {
			for d == targets.Unknown && ctx.Err() == nil {
				d = targets.FencedPolicy(ctx, e, c)
			}
			return d
		},
		"queries from two goroutines": func(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
			var wg sync.WaitGroup
			defer wg.Wait()
			wg.Go(func() { _, _ = e.Read(ctx, c.ID) })
			return targets.FencedPolicy(ctx, e, c)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := flowSuite(sim.Service{Policy: policy}, transactions)
			s.Cases = 150
			s.Run(t)
		})
	}
}

// flowFlaws names, for each flawed target, the invariants that it can break.
var flowFlaws = map[string]string{
	"null-is-rollback":     "lost conflict",
	"error-is-rollback":    "lost conflict",
	"deleted-row":          "lost conflict",
	"always-unknown":       "lost stuck",
	"in-memory":            "lost conflict stuck",
	"replica-read":         "lost conflict",
	"null-is-commit":       "phantom dirty conflict",
	"null-is-unknown":      "stuck",
	"error-is-commit":      "phantom dirty conflict",
	"open-is-rollback":     "lost conflict",
	"any-record-commits":   "phantom conflict",
	"fence-result-ignored": "lost conflict",
	"fence-error-ignored":  "lost conflict",
	"third-check-gives-up": "lost conflict",
	"hours-is-rollback":    "lost conflict",
	"old-is-rollback":      "lost conflict",

	"check-then-close": "bad-transition",
	"check-then-pay":   "bad-transition",
	"close-paid":       "bad-transition",
	"reopen-closed":    "bad-transition",
	"refund-unpaid":    "bad-transition",
	"never-close":      "bad-transition",
}

var flowMistakes = map[sim.Mistake]string{
	sim.CommitFirst:           "dirty phantom",
	sim.CommitErrorIsRollback: "lost conflict",
	sim.SendBeforeCommit:      "dirty phantom lost",
	sim.SendAfterCommit:       "lost",
	sim.IdleProducer:          "lost stuck",
	sim.NoDedupe:              "double-apply",
	sim.CheckThenInsert:       "double-apply",
	sim.InboxFirst:            "lost",
	sim.AckOnError:            "lost bad-transition out-of-order",
	sim.SecondsAsMillis:       "early",
	sim.ThreadPool:            "out-of-order",
	sim.NoSelector:            "out-of-order",
	sim.RetryLater:            "lost out-of-order",
	sim.NoBuffer:              "out-of-order",
	sim.AckBuffered:           "lost",
}

func TestFlowCatchesFlawedTargets(t *testing.T) {
	catch := func(name, invariants string, service sim.Service, themes theme) {
		t.Run(name, func(t *testing.T) {
			var mostCases, mostSteps int
			for _, seed := range suite.Seeds(t) {
				result := flowSuite(service, themes).Find(suite.Options{Seed: seed})
				f := result.Failure
				if f == nil {
					t.Fatalf("seed %d: it passed %d cases", seed, result.Cases)
				}
				broken, _, _ := strings.Cut(f.Promise, " ")
				if !slices.Contains(strings.Fields(invariants), broken) || len(f.Steps) > 8 {
					t.Fatalf("seed %d: want one of %q in at most 8 steps, got:\n%v", seed, invariants, f)
				}
				mostCases, mostSteps = max(mostCases, result.Cases), max(mostSteps, len(f.Steps))
			}
			t.Logf("%s: caught within %d cases, in at most %d steps", name, mostCases, mostSteps)
		})
	}
	for _, p := range flawed.Policies() {
		catch(p.Name, flowFlaws[p.Name], sim.Service{Policy: p.Answer}, transactions)
	}
	for _, m := range flawed.OrderMachines() {
		catch(m.Name, flowFlaws[m.Name], sim.Service{Orders: m.Step}, timeouts)
	}
	for mistake, invariants := range flowMistakes {
		catch(string(mistake), invariants, sim.Service{Mistake: mistake}, everything)
	}
}

func TestFlowReachesEverySituation(t *testing.T) {
	s := flowSuite(sim.Service{}, everything)
	result := s.Find(suite.Options{Seed: 1, Cases: 600})
	for _, label := range s.Covers {
		if result.Covered[label] == 0 {
			t.Errorf("no case had %s", label)
		}
	}
}

func TestFlowReportsAPanic(t *testing.T) {
	panics := func(context.Context, targets.Evidence, targets.Check) targets.Decision { panic("nil row") }
	f := flowSuite(sim.Service{Policy: panics}, transactions).Find(suite.Options{Seed: 1}).Failure
	if f == nil || f.Promise != suite.NoPanic || !strings.Contains(f.Detail, "nil row") {
		t.Fatalf("got %v", f)
	}
}

func TestFlowSavesEvidenceThatFailsAgain(t *testing.T) {
	service := Service{Policy: flawed.NullIsRollback}
	f := flowSuite(service.simulated(), transactions).Find(suite.Options{Seed: 1}).Failure
	if f == nil || len(f.Steps) != 1 || !strings.Contains(f.String(), "the policy reads the log: no record") {
		t.Fatalf("want one step and the policy's query in the story, got:\n%v", f)
	}
	dir := t.TempDir()
	story, err := saveFlow(dir, f.Plan, service.simulated())
	if err != nil {
		t.Fatal(err)
	}
	saved, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	if len(saved) != 2 || !strings.Contains(story, "checkback verify '"+saved[0]) {
		t.Fatalf("saved %v and said:\n%s", saved, story)
	}

	judge := oracles.NewJudge()
	if err := history.ReadFile(saved[0], judge.Add); err != nil {
		t.Fatal(err)
	}
	script, err := os.ReadFile(saved[1])
	if err != nil {
		t.Fatal(err)
	}
	broken, _, _ := strings.Cut(f.Promise, " ")
	for source, report := range map[string]*oracles.Report{"history": judge.Report(), "script": mustPlay(t, string(script), service).Report} {
		if report.Violations[oracles.Invariant(broken)] != 1 {
			t.Errorf("the saved %s gives %v, want %s", source, report.Violations, broken)
		}
	}
}
