package scenario

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/checkback/checkback/internal/faults"
)

func targetWith(pool int) *Target {
	return &Target{Services: []Service{{Pool: pool}}, Messages: []Message{{Kind: Transactional, Commit: &Row{}, Consumers: []Consumer{{}}}}}
}

// dealt returns the operations of each plan.
func dealt(s *Schedule) map[faults.Plan][]int {
	byPlan := map[faults.Plan][]int{}
	for i := range s.Count() {
		if plan := s.Plan(i); plan != 0 {
			byPlan[plan] = append(byPlan[plan], i)
		}
	}
	return byPlan
}

// mostHeld is the peak of holds at once, if each ends a little before its usual time.
func mostHeld(sc *Scenario, s *Schedule, early time.Duration) int {
	d := dealer{sc: sc}
	var ends []time.Duration
	most := 0
	for i := range s.Count() {
		if plan := s.Plan(i); plan.Has(faults.Holds) {
			now := d.startOf(i)
			ends = append(slices.DeleteFunc(ends, func(end time.Duration) bool { return end <= now }), now+d.holdTime(plan)-early)
			most = max(most, len(ends))
		}
	}
	return most
}

func TestReleaseGetsItsSharesEvenly(t *testing.T) {
	sc := builtin(t, "release", Overrides{})
	s := NewSchedule(sc, targetWith(128), 1)
	if s.Count() != 6000 || s.Duration() != 30*time.Second || s.MaxHeld() != 63 || len(s.Inapplicable()) != 0 {
		t.Fatalf("%d operations in %v, %d held, %v left out", s.Count(), s.Duration(), s.MaxHeld(), s.Inapplicable())
	}
	byPlan := dealt(s)
	for _, p := range sc.Plans {
		ops := byPlan[p.Plan]
		half, _ := slices.BinarySearch(ops, 3000)
		if len(ops) != int(p.Share*6000+0.5) || max(2*half-len(ops), len(ops)-2*half) > 4 {
			t.Errorf("%s has %d operations, %d of them in the first half", p.Plan, len(ops), half)
		}
	}
	same := func(seed uint64) bool {
		return maps.EqualFunc(byPlan, dealt(NewSchedule(sc, targetWith(128), seed)), slices.Equal)
	}
	if !same(1) || same(2) {
		t.Error("the seed, and nothing else, should decide the deal")
	}
}

func TestSmallPoolIsSharedFairly(t *testing.T) {
	sc := builtin(t, "release", Overrides{})
	for seed := range uint64(50) {
		s := NewSchedule(sc, targetWith(10), seed)
		if held := mostHeld(sc, s, 50*time.Millisecond); held > 4 || s.Duration() != sc.Duration {
			t.Errorf("seed %d: %d held at once, in %v", seed, held, s.Duration())
		}
		for plan, ops := range dealt(s) {
			if plan.Has(faults.Holds) && (len(ops) < 5 || len(ops) > 6) {
				t.Errorf("seed %d: %s has %d of 24 holds", seed, plan, len(ops))
			}
		}
	}
}

func TestShortRunDealsEveryPlanAfterTheOutage(t *testing.T) {
	sc := builtin(t, "release", Overrides{Rate: 30, Duration: 8 * time.Second})
	for seed := range uint64(50) {
		byPlan := dealt(NewSchedule(sc, targetWith(10), seed))
		for _, p := range sc.Plans {
			if ops := byPlan[p.Plan]; len(ops) == 0 || float64(slices.Max(ops))/sc.Rate < sc.Outages[0].End().Seconds() {
				t.Errorf("seed %d: %s has the operations %v", seed, p.Plan, ops)
			}
		}
	}
}

func TestInterleavings(t *testing.T) {
	sc := builtin(t, "interleavings", Overrides{})
	s := NewSchedule(sc, targetWith(128), 1)
	byPlan := dealt(s)
	for _, plan := range faults.Combinations(faults.Transactional, 3) {
		if len(byPlan[plan]) != 6 {
			t.Errorf("%s has %d operations", plan, len(byPlan[plan]))
		}
	}
	t.Logf("%d plans in %v", len(byPlan), s.Duration())
	if held := mostHeld(sc, s, 100*time.Millisecond); held > 63 || s.Duration() > 80*time.Second || s.Check() != nil {
		t.Errorf("%d held at once, in %v", held, s.Duration())
	}
	sc.Interleave = Interleave{4, maxEach}
	wantError(t, NewSchedule(sc, targetWith(2), 1).Check(), "over the limits")
}

func TestBacklogPlansEveryOperation(t *testing.T) {
	if n := len(dealt(NewSchedule(builtin(t, "backlog", Overrides{}), targetWith(10), 1))[faults.DropEnd]); n != 20_000 {
		t.Errorf("%d operations have drop-end", n)
	}
}

func TestInapplicableFaults(t *testing.T) {
	sc := builtin(t, "release", Overrides{})
	sc.Plans = []PlanShare{{faults.HoldCommit | faults.DropEnd, 0.1}, {faults.Redeliver, 0.1}, {faults.FailCommit, 0.1}}
	s := NewSchedule(sc, &Target{Services: []Service{{Pool: 1}}, Messages: []Message{{Commit: &Row{}, Kind: Plain}}}, 1)
	want := map[faults.Plan]string{
		faults.DropEnd:    "the target has no transactional message",
		faults.Redeliver:  "the target has no consumer",
		faults.HoldCommit: "planned only with faults that do not apply, such as drop-end",
	}
	if byPlan := dealt(s); !maps.Equal(s.Inapplicable(), want) || len(byPlan) != 1 || len(byPlan[faults.FailCommit]) != 600 {
		t.Errorf("%d plans dealt; left out: %v", len(byPlan), s.Inapplicable())
	}
	if s.Faults().Len() != 4 || s.MaxHeld() != 1 {
		t.Errorf("faults %v, %d held", s.Faults(), s.MaxHeld())
	}
}

func TestEveryPlanIsDealtWhateverTheLoad(t *testing.T) {
	plans := faults.Combinations(faults.Transactional, 2)
	rapid.Check(t, func(t *rapid.T) {
		sc := &Scenario{
			Rate:     rapid.Float64Range(minRate, 200).Draw(t, "rate"),
			Duration: time.Duration(rapid.IntRange(100, 20_000).Draw(t, "ms")) * time.Millisecond,
		}
		sc.Broker, _ = timers("fast")
		sc.Outages = []Outage{{faults.KillMySQL, 0, time.Duration(rapid.IntRange(1, 10).Draw(t, "outage")) * time.Second}}
		if rapid.Bool().Draw(t, "interleave") {
			sc.Interleave = Interleave{1, 2}
		}
		chosen := rapid.SliceOfNDistinct(rapid.SampledFrom(plans), 0, 10, rapid.ID).Draw(t, "plans")
		total := rapid.SampledFrom([]float64{0.001, 0.5, 1}).Draw(t, "total")
		for _, plan := range chosen {
			sc.Plans = append(sc.Plans, PlanShare{plan, total / float64(len(chosen))})
		}
		s := NewSchedule(sc, targetWith(rapid.IntRange(1, 200).Draw(t, "pool")), rapid.Uint64().Draw(t, "seed"))
		byPlan := dealt(s)
		for _, d := range demands(sc) {
			if n := len(byPlan[d.plan]); n < d.least || n > d.want {
				t.Fatalf("%s has %d operations, want %d to %d", d.plan, n, d.least, d.want)
			}
		}
		if s.Duration() < sc.Duration || s.Plan(-1) != 0 || s.Plan(s.Count()) != 0 {
			t.Fatalf("the schedule lasts %v, or has a plan outside the load", s.Duration())
		}
	})
}

func BenchmarkPlan(b *testing.B) {
	sc := Builtin()[0]
	s := NewSchedule(sc, targetWith(128), 1)
	for i := 0; b.Loop(); i++ {
		s.Plan(i % s.Count())
	}
}
