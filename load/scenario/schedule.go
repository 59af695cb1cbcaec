package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/checkback/checkback/internal/faults"
)

// spare is dealt beyond Interleave.Each, for an operation that fails before its
// faults can fire.
const spare = 1

// Schedule says which operation of a run gets which fault plan. It depends only
// on the scenario, the target and the seed, and is safe for concurrent use.
type Schedule struct {
	count        int
	duration     time.Duration
	maxHeld      int
	asked        faults.Plan
	inapplicable map[faults.Plan]string
	planned      []assignment // by index
}

type assignment struct {
	index int32
	plan  faults.Plan
}

// NewSchedule deals the scenario's plans to operations.
func NewSchedule(sc *Scenario, t *Target, seed uint64) *Schedule {
	s := &Schedule{maxHeld: 1}
	if len(t.Services) > 0 {
		s.maxHeld = max(1, (t.Services[0].Pool-1)/2)
	}
	d := dealer{sc: sc, maxHeld: s.maxHeld, length: sc.Duration, random: rand.New(rand.NewPCG(seed, 0x5c4ed))}
	s.planned = d.deal(s.applicable(demands(sc), t))
	s.duration, s.count = d.length, operations(sc.Rate, d.length)
	return s
}

// Count is the number of operations.
func (s *Schedule) Count() int { return s.count }

// Duration is the length of the load: the scenario's, or more if its plans need it.
func (s *Schedule) Duration() time.Duration { return s.duration }

// Plan is the plan of operation i, counted from zero.
func (s *Schedule) Plan(i int) faults.Plan {
	at, found := slices.BinarySearchFunc(s.planned, i, func(a assignment, i int) int { return cmp.Compare(int(a.index), i) })
	if !found {
		return 0
	}
	return s.planned[at].plan
}

// Faults is every fault that was asked for. Each is dealt, or is Inapplicable.
func (s *Schedule) Faults() faults.Plan { return s.asked }

// Inapplicable gives the reason for each single fault that was asked for but is
// not dealt to this target.
func (s *Schedule) Inapplicable() map[faults.Plan]string { return maps.Clone(s.inapplicable) }

// MaxHeld is how many of the service's database connections faults may hold at once.
func (s *Schedule) MaxHeld() int { return s.maxHeld }

// demand is how many operations a plan must get, and would like to.
type demand struct {
	plan        faults.Plan
	least, want int
}

// demands lists the scenario's plans, simplest first.
func demands(sc *Scenario) []demand {
	byPlan := map[faults.Plan]demand{}
	if sc.Interleave.MaxFaults > 0 {
		for _, plan := range faults.Combinations(faults.Transactional, sc.Interleave.MaxFaults) {
			byPlan[plan] = demand{plan, sc.Interleave.Each + spare, sc.Interleave.Each + spare}
		}
	}
	for _, p := range sc.Plans {
		least := max(1, byPlan[p.Plan].least)
		want := int(math.Round(p.Share * float64(operations(sc.Rate, sc.Duration))))
		byPlan[p.Plan] = demand{p.Plan, least, max(least, want)}
	}
	return slices.SortedFunc(maps.Values(byPlan), func(a, b demand) int { return faults.Compare(a.plan, b.plan) })
}

// applicable keeps the demands that the target can meet, and notes the faults
// that this leaves out.
func (s *Schedule) applicable(all []demand, t *Target) []demand {
	var impossible, dealt faults.Plan
	obstacles := obstacles(t)
	for fault := range obstacles {
		impossible |= fault
	}
	var kept []demand
	for _, d := range all {
		s.asked |= d.plan
		if !d.plan.Has(impossible) {
			kept, dealt = append(kept, d), dealt|d.plan
		}
	}
	s.inapplicable = map[faults.Plan]string{}
	for f := range (s.asked &^ dealt).Each() {
		if s.inapplicable[f] = obstacles[f]; obstacles[f] == "" {
			with := all[slices.IndexFunc(all, func(d demand) bool { return d.plan.Has(f) })].plan & impossible
			s.inapplicable[f] = fmt.Sprintf("planned only with faults that do not apply, such as %s", with)
		}
	}
	return kept
}

// obstacles gives the reason for each fault that the target cannot meet.
func obstacles(t *Target) map[faults.Plan]string {
	reasons := map[faults.Plan]string{}
	unless := func(possible bool, family faults.Plan, reason string) {
		for fault := range family.Each() {
			if !possible {
				reasons[fault] = reason
			}
		}
	}
	some := func(is func(Message) bool) bool { return slices.ContainsFunc(t.Messages, is) }
	unless(some(func(m Message) bool { return m.Commit != nil }), faults.HoldCommit|faults.FailCommit|faults.LoseCommitReply, "no message of the target has a commit")
	unless(!t.Captures() || t.Has(Transactional), faults.HoldCommit|faults.FailCommit|faults.LoseCommitReply, "the service makes its own ids, and no half shows one before the commit")
	unless(!t.Captures(), faults.ChangeGroup, "the service makes its own ids")
	unless(t.Has(Transactional), faults.OnHalf, "the target has no transactional message")
	unless(some(func(m Message) bool { return len(m.Consumers) > 0 }), faults.OnApply, "the target has no consumer")
	unless(t.Has(Delayed) && t.State != nil && len(t.Steps) > 1, faults.Races, "the target lacks a delayed message, a [[state]] or a second step")
	unless(!some(func(m Message) bool { return m.GroupKey != nil }), faults.ChangeGroup, "the target's order rests on its group_key, which must not change")
	unless(len(t.Steps) > 1 && slices.ContainsFunc(t.Steps[1:], func(s Step) bool { return s.holds("{group}") }), faults.ChangeGroup, "no later step of the target holds {group}")
	return reasons
}

// Check refuses a schedule that its plans have lengthened past the limits of a run.
func (s *Schedule) Check() error {
	if s.duration > maxDuration || s.count > maxOperations {
		return fmt.Errorf("with %d connections held at once the plans need %v and %d operations, over the limits of %v and %d; "+
			"ask for fewer plans, or raise the service's pool", s.maxHeld, s.duration, s.count, maxDuration, maxOperations)
	}
	return nil
}
