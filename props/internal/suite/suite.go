// Package suite is the engine of every suite in props. It draws plans with
// rapid, plays each under a watchdog, shrinks one that fails and tells its
// story.
//
// A plan is drawn whole before the target sees it, and is shrunk as a list of
// steps rather than as rapid's random bits: a step keeps its meaning when an
// earlier one goes. Nothing is written to disk and no flag is changed, so tests
// may run suites in parallel, each with its own seed.
package suite

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Plan is one test case. Its parts are printed with %v, so give them String
// methods; a Setup of type struct{} is not printed.
type Plan[C, S any] struct {
	Setup C
	Steps []S
}

// Suite describes how to draw, play and simplify plans.
type Suite[C, S any] struct {
	// Cases is how many plans are played unless -rapid.checks is given.
	Cases int
	// Draw generates a plan. It must not call the target.
	Draw func(*rapid.T) Plan[C, S]
	// Play runs a plan on a fresh target and returns the first broken promise,
	// or nil. It must accept any subsequence of the steps, and not change them.
	Play func(Plan[C, S], *Case) *Violation
	// Covers lists the labels of Case.Cover, so that one never hit is shown.
	Covers []string

	// SimplerSetup and SimplerStep, both optional, return strictly simpler
	// variants, boldest first.
	SimplerSetup func(C) []C
	SimplerStep  func(S) []S
	// Save, optional, stores evidence of the shrunk plan and returns lines for
	// the story. Run calls it; Find does not.
	Save func(Plan[C, S]) string
}

// Violation is a broken promise. Shrinking preserves Promise, so keep ids and
// times in Detail.
type Violation struct {
	Promise, Detail string
}

// Broke returns a Violation with a formatted detail.
func Broke(promise, format string, args ...any) *Violation {
	return &Violation{promise, fmt.Sprintf(format, args...)}
}

// Failure is a shrunk plan and what it broke.
type Failure[C, S any] struct {
	Violation
	Plan[C, S]
	Log []string // from Case.Logf
}

// Result is what Find saw.
type Result[C, S any] struct {
	Cases   int            // plans played, up to the first failure
	Covered map[string]int // by label, how many of them hit it
	Failure *Failure[C, S] // nil if all passed
}

// Options sets one search. A zero field other than Seed takes its default.
type Options struct {
	Seed       uint64
	Cases      int           // default: Suite.Cases
	Patience   time.Duration // how long the target may make no progress; default 5 s
	ShrinkTime time.Duration // default 30 s; negative means no shrinking
}

// Run plays the suite as rapid's flags ask. It fails t with the story of a
// failure, or logs what was covered.
func (s Suite[C, S]) Run(t testing.TB) {
	t.Helper()
	options, err := flagOptions(s.Cases)
	if err != nil {
		t.Fatal(err)
	}
	result := s.Find(options)
	if result.Failure == nil {
		t.Log(coverage(result.Cases, options.Seed, s.Covers, result.Covered))
		return
	}
	story := result.Failure.String()
	if s.Save != nil && !result.Failure.crashed() {
		story += s.Save(result.Failure.Plan) + "\n"
	}
	t.Fatalf("%sFound in case %d. Replay, in this package's folder:\n  %s", story, result.Cases, replayCommand(t.Name(), options.Seed))
}

// Find plays plans until one fails, and shrinks it. The same options give the
// same result, unless ShrinkTime runs out.
func (s Suite[C, S]) Find(o Options) Result[C, S] {
	o = o.withDefaults(s.Cases)
	result := Result[C, S]{Covered: map[string]int{}}
	next := s.plans(o.Seed)
	for result.Cases < o.Cases {
		plan, c := next(), newCase(false)
		result.Cases++
		if v := s.watch(plan, c, o.Patience); v != nil {
			result.Failure = s.shortest(failure(plan, c, v), next, o)
			break
		}
		for label := range c.covered {
			result.Covered[label]++
		}
	}
	return result
}

// plans returns the endless series of plans that seed stands for. Neighbouring
// seeds give unrelated series.
func (s Suite[C, S]) plans(seed uint64) func() Plan[C, S] {
	generator := rapid.Custom(s.Draw)
	seeds := seedSource(seed)
	return func() Plan[C, S] { return generator.Example(seeds.Int()) }
}
