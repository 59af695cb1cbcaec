package props

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/sim"
)

// theme is a set of the things that a case is about.
type theme uint8

const (
	transactions theme = 1 << iota
	timeouts
	ordering
	everything = transactions | timeouts | ordering
)

// flowSetup is the stack that a case runs on. The broker's timers are its defaults.
type flowSetup struct {
	instances int
	seed      uint64
	busy      bool
	budget    int // the broker's check limit; zero means ample
}

func (s flowSetup) String() string {
	text := fmt.Sprintf("%d service instance(s), the broker's default timers", s.instances)
	if s.budget != 0 {
		text += fmt.Sprintf(", at most %d check-backs", s.budget)
	}
	if s.busy {
		text += ", a busy broker"
	}
	if s.seed != 0 {
		text += fmt.Sprintf(", timing seed %d", s.seed)
	}
	return text
}

// script leaves out the steps whose order was shrunk away.
func (s flowSetup) script(steps []sim.Step) sim.Script {
	script := sim.Script{Instances: s.instances, Seed: s.seed, Busy: s.busy}
	placed := map[string]bool{}
	for _, step := range steps {
		if step.Verb == sim.Order {
			placed[step.ID] = true
		}
		if placed[step.ID] || !slices.Contains([]sim.Verb{sim.Pay, sim.Refund, sim.Delete}, step.Verb) {
			script.Steps = append(script.Steps, step)
		}
	}
	if script.CheckMax = s.budget; s.budget == 0 {
		script.CheckMax = ampleBudget(steps)
	}
	return script
}

// ampleBudget is the default check limit plus every check-back that the steps
// could spoil, so that only the policy can be to blame for a discarded half.
func ampleBudget(steps []sim.Step) int {
	defaults := sim.Timers{}.OrDefault()
	rounds := func(d time.Duration) int { return int(d/defaults.Interval) + 1 }
	var outages, worstOrder int
	for _, step := range steps {
		switch step.Verb {
		case sim.Outage:
			outages += rounds(step.For) + 1
		case sim.Order:
			worstOrder = max(worstOrder, rounds(step.Begin+step.Work)+step.Plan.Len())
		}
	}
	return defaults.CheckMax + outages + worstOrder
}

// The durations sit around the broker's timers, shortest first.
var (
	flowPauses = []time.Duration{
		2 * time.Millisecond, 100 * time.Millisecond, time.Second, 5 * time.Second, 10 * time.Second,
		30 * time.Second, 31 * time.Second, time.Minute, 2 * time.Minute, 10 * time.Minute,
	}
	flowLengths = flowPauses[2:]
)

// hungTransaction outlasts the ages that listeners take for proof of a rollback.
// It costs hundreds of check-backs, so it is rare.
const hungTransaction = 5 * time.Hour

// oneIn is true about once in n draws.
func oneIn(t *rapid.T, n uint64, label string) bool { return evenly(t, n, label) == n-1 }

// evenly draws a number below n, without rapid's bias to the ends of a range.
func evenly(t *rapid.T, n uint64, label string) uint64 {
	return rapid.Uint64().Draw(t, label) * 0x9E3779B97F4A7C15 >> 32 % n
}

func anyOf[V any](t *rapid.T, label string, values ...V) V {
	return values[evenly(t, uint64(len(values)), label)]
}

// sometimes draws one of the values once in n times, and otherwise zero.
func sometimes[V any](t *rapid.T, n uint64, label string, values ...V) (value V) {
	if oneIn(t, n, label) {
		return anyOf(t, label, values...)
	}
	return value
}

func (th theme) draw(t *rapid.T) flowPlan {
	if th == everything {
		th = anyOf(t, "theme", transactions, timeouts, ordering, ordering, everything)
	}
	setup := flowSetup{instances: anyOf(t, "instances", 1, 1, 2, 3), busy: oneIn(t, 4, "busy")}
	if oneIn(t, 2, "jitter") {
		setup.seed = rapid.Uint64Range(1, 9999).Draw(t, "seed")
	}
	if th&transactions != 0 {
		setup.budget = sometimes(t, 6, "budget", 1, 2, 3, 15)
	}
	d := flowDrawer{t: t, theme: th, versioned: anyOf(t, "transport", sim.Event, sim.Update), lostPremise: oneIn(t, 3, "premise")}
	var steps []sim.Step
	for i := range 1 + evenly(t, 16, "steps") {
		step := d.step(i == 0)
		// Most outages should strike while the steps before them are under way.
		if step.Verb == sim.Outage && !oneIn(t, 4, "at once") {
			steps = append(steps, sim.Step{Verb: sim.Wait, For: anyOf(t, "wait", flowPauses[:6]...)})
		}
		steps = append(steps, step)
	}
	return flowPlan{Setup: setup, Steps: steps}
}

type flowDrawer struct {
	t           *rapid.T
	theme       theme
	versioned   sim.Verb // how the case sends versions
	lostPremise bool     // the case may undermine the order of its events
	orders      []string
}

func (d *flowDrawer) step(first bool) sim.Step {
	t := d.t
	verbs := []sim.Verb{sim.Wait, sim.Wait, sim.Outage, sim.Outage}
	if first {
		verbs = nil
	}
	if d.theme&transactions != 0 {
		verbs = append(verbs, sim.Order, sim.Order, sim.Order, sim.Order, sim.Delete)
	}
	if d.theme&timeouts != 0 {
		verbs = append(verbs, sim.Order, sim.Order, sim.Pay, sim.Pay, sim.Pay, sim.Refund)
	}
	if d.theme&ordering != 0 {
		verbs = append(verbs, d.versioned, d.versioned, d.versioned, d.versioned, d.versioned)
	}
	switch verb := anyOf(t, "verb", verbs...); {
	case verb == sim.Wait:
		return sim.Step{Verb: verb, For: anyOf(t, "wait", flowPauses...)}
	case verb == sim.Outage:
		return sim.Step{Verb: verb, Outage: d.outage(), For: anyOf(t, "for", flowLengths...)}
	case verb == sim.Event:
		return d.event()
	case verb == sim.Update:
		return sim.Step{Verb: verb, ID: anyOf(t, "entity", "u", "u", "u", "v"), Plan: d.addFaults(0, faults.OnApply), Late: sometimes(t, 2, "late", flowLengths[1:]...)}
	case verb == sim.Order || len(d.orders) == 0:
		return d.order()
	default:
		step := sim.Step{Verb: verb, ID: anyOf(t, "order", d.orders[max(0, len(d.orders)-2):]...)}
		if verb != sim.Delete {
			step.Slow = sometimes(t, 2, "slow", flowLengths...)
		}
		return step
	}
}

// outage favours those that take away what a service thought it knew.
func (d *flowDrawer) outage() faults.Outage {
	switch {
	case oneIn(d.t, 4, "crash"), d.theme == ordering && oneIn(d.t, 2, "crash"):
		return faults.KillService
	case d.theme&transactions != 0 && oneIn(d.t, 6, "lag"):
		return faults.LagReplica
	default:
		return anyOf(d.t, "outage", sim.Outages()...)
	}
}

func (d *flowDrawer) order() sim.Step {
	t := d.t
	step := sim.Step{Verb: sim.Order, ID: string(rune('a' + len(d.orders)))}
	d.orders = append(d.orders, step.ID)
	if d.theme&timeouts != 0 {
		step.Timeout = anyOf(t, "timeout", time.Second, 5*time.Second, 30*time.Second)
		step.Slow = sometimes(t, 2, "slow", flowLengths...)
	}
	if d.theme&transactions == 0 {
		step.Plan = d.addFaults(0, faults.OnApply)
		return step
	}
	// Most plans start from a fault that brings a check-back about.
	step.Plan = d.addFaults(anyOf(t, "plan", 0, faults.DropEnd, faults.DelayEnd, faults.DropHalfReply,
		faults.HoldBegin, faults.HoldCommit, faults.HoldBegin|faults.DropEnd, faults.HoldCommit|faults.DropEnd,
		faults.FailCommit, faults.LoseCommitReply), faults.Transactional)
	step.Begin = sometimes(t, 6, "begin", flowLengths...)
	step.Work = sometimes(t, 4, "work", flowLengths...)
	if oneIn(t, 100, "hangs") {
		step.Work = hungTransaction
	}
	step.Abort = oneIn(t, 6, "abort")
	if step.Plan.Has(faults.Holds) {
		step.ReleaseAfter = sometimes(t, 2, "release-after", 1, 1, 2, 3)
	}
	if step.Plan.Has(faults.FailCheckQuery) {
		step.FailAfter = anyOf(t, "fail-after", 0, 1, 1, 2)
	}
	return step
}

func (d *flowDrawer) event() sim.Step {
	t := d.t
	step := sim.Step{Verb: sim.Event, ID: anyOf(t, "entity", "x", "x", "y"), Plan: d.addFaults(0, faults.OnApply)}
	if d.lostPremise {
		step.Region = sometimes(t, 3, "region", 2)
		step.Group = sometimes(t, 3, "group", "moved")
		if oneIn(t, 3, "unversioned") {
			step.ID, step.Unversioned, step.Group = "z", true, ""
		}
	}
	return step
}

// addFaults adds up to three faults from a set, as far as the plan stays valid.
func (d *flowDrawer) addFaults(plan, from faults.Plan) faults.Plan {
	choices := slices.Collect(from.Each())
	for range evenly(d.t, uint64(min(4, len(choices))), "faults") {
		if more := plan | anyOf(d.t, "fault", choices...); more.Validate() == nil {
			plan = more
		}
	}
	return plan
}

func (s flowSetup) simpler() []flowSetup {
	variants := []flowSetup{s, s, s, s}
	variants[0].seed = 0
	variants[1].busy = false
	variants[2].budget = 0
	variants[3].instances = max(1, s.instances-1)
	return slices.DeleteFunc(variants, func(v flowSetup) bool { return v == s })
}

func simplerFlowStep(s sim.Step) (variants []sim.Step) {
	// v is s with one field changed, until offer takes it.
	v := s
	offer := func() {
		if !v.Plan.Has(faults.Holds) {
			v.ReleaseAfter = 0
		}
		if !v.Plan.Has(faults.FailCheckQuery) {
			v.FailAfter = 0
		}
		if v != s && v.Plan.Validate() == nil {
			variants = append(variants, v)
		}
		v = s
	}
	for fault := range s.Plan.Each() {
		v.Plan &^= fault
		offer()
	}
	for _, count := range []*int{&v.ReleaseAfter, &v.FailAfter, &v.Region} {
		*count = 0
		offer()
	}
	v.Abort = false
	offer()
	v.Group = ""
	offer()
	for _, length := range []*time.Duration{&v.Begin, &v.Work, &v.Timeout, &v.Slow, &v.Late, &v.For} {
		if length != &v.For {
			*length = 0
			offer()
		}
		for _, shorter := range flowLengths {
			*length = min(*length, shorter)
			offer()
		}
	}
	return variants
}
