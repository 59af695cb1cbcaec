package props

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/checkback/checkback/oracles/model"
	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
)

// OrderingBuffer tests an implementation of [targets.OrderingBuffer] against an
// exact model. Each call of build must return a new, empty buffer that shares no
// state with the others. Limits range from zero to the largest value of their
// type. The suite never calls one buffer concurrently, or from inside apply.
func OrderingBuffer(t *testing.T, build func(targets.Limits) targets.OrderingBuffer) {
	t.Helper()
	bufferSuite(build).Run(t)
}

type bufferPlan = suite.Plan[bufferLimits, bufferStep]

const (
	coverGroupFull    = "a full group"
	coverBufferFull   = "a full buffer"
	coverWaitingFails = "a waiting event whose apply failed"
	coverRepeatApply  = "a repeat that applied a waiting event"
	coverLongChain    = "over 256 events applied in one call"
	coverHugeChain    = "over 1,024 events applied in one call"
	coverSkip         = "waiting events dropped by Advance"
	coverForget       = "waiting events dropped by Forget"
	coverGaps         = "several groups overdue"
	coverHugeVersion  = "a version above 2^53 applied"
)

var coverOutcome = func() (labels [targets.Full + 1]string) {
	for o := range labels {
		labels[o] = fmt.Sprint("the outcome ", targets.Outcome(o))
	}
	return labels
}()

func bufferSuite(build func(targets.Limits) targets.OrderingBuffer) suite.Suite[bufferLimits, bufferStep] {
	return suite.Suite[bufferLimits, bufferStep]{
		Cases:        3000,
		Draw:         drawBufferPlan,
		SimplerSetup: bufferLimits.simpler,
		SimplerStep:  bufferStep.simpler,
		Covers: slices.Concat(coverOutcome[:], []string{
			coverGroupFull, coverBufferFull, coverWaitingFails, coverRepeatApply, coverLongChain,
			coverHugeChain, coverSkip, coverForget, coverGaps, coverHugeVersion, coverTwoInstance,
		}),
		Play: func(plan bufferPlan, c *suite.Case) *suite.Violation {
			return playBuffer(build, plan, c)
		},
	}
}

func playBuffer(build func(targets.Limits) targets.OrderingBuffer, plan bufferPlan, c *suite.Case) *suite.Violation {
	if !timeNeverDecreases(plan.Steps) {
		return nil // shrinking has left the contract
	}
	judges := map[bool]*bufferJudge{}
	for i, step := range plan.Steps {
		c.Step(i)
		c.CoverIf(step.second, coverTwoInstance)
		if judges[step.second] == nil {
			limits := targets.Limits(plan.Setup)
			if step.second {
				limits = targets.Limits(secondBufferLimits)
			}
			judges[step.second] = &bufferJudge{c: c, limits: limits, target: build(limits), model: model.NewOrderingBuffer(limits)}
		}
		for call := range step.calls {
			if v := judges[step.second].play(call); v != nil {
				v.Detail = fmt.Sprintf("%v\n%s", call, v.Detail)
				return v
			}
			c.Progress()
		}
	}
	return nil
}

// bufferJudge makes each call on a target and on the model, and compares.
type bufferJudge struct {
	c      *suite.Case
	limits targets.Limits
	target targets.OrderingBuffer
	model  *model.OrderingBuffer
	gaps   []targets.Gap // the last that Overdue returned
}

func (j *bufferJudge) play(call bufferCall) *suite.Violation {
	switch call.op {
	case bufferOffer:
		return j.offer(call)
	case bufferAdvance:
		return j.advance(call)
	case bufferOverdue:
		return j.overdue(call.now)
	default:
		j.c.CoverIf(len(j.model.Group(call.Group).Waiting) > 0, coverForget)
		j.target.Forget(call.Group)
		j.model.Forget(call.Group)
		return nil
	}
}

func (j *bufferJudge) offer(call bufferCall) *suite.Violation {
	group := j.model.Group(call.Group)
	next, inGroup, inAll := group.Next, len(group.Waiting), j.model.Waiting()
	_, repeat := group.Waiting[call.Version]

	wanted := &applyLog{fail: call.fail}
	want, wantErr := j.model.Offer(call.Event, call.now, wanted.apply)
	seen := wanted.forTarget()
	got, gotErr := j.target.Offer(call.Event, call.now, seen.apply)

	// A later version that its own call went on to apply is Buffered by the
	// table and Applied in fact. Neither answer loses an event.
	appliedAfterAll := want == targets.Buffered && call.Version < group.Next
	if got != want && (!appliedAfterAll || got != targets.Applied) {
		return suite.Broke("Offer returns the outcome of the first row that fits",
			"returned %v, want %v. Before the call, the next version was %d, with %d waiting in the group and %d in all.",
			got, want, next, inGroup, inAll)
	}

	j.c.Cover(coverOutcome[want])
	j.c.CoverIf(want == targets.Full && inGroup >= j.limits.PerGroup, coverGroupFull)
	j.c.CoverIf(want == targets.Full && inAll >= j.limits.Total, coverBufferFull)
	j.c.CoverIf(want != targets.Rejected && wantErr != nil, coverWaitingFails)
	j.c.CoverIf(want == targets.Applied && repeat, coverRepeatApply)

	if v := j.sameApplies(seen, wanted); v != nil {
		return v
	}
	switch {
	case call.Version == 0 && gotErr == nil:
		return suite.Broke("version 0 is an error", "returned no error")
	case call.Version == 0, want == targets.Conflict, want == targets.Stale, want == targets.Full:
		return nil // any error will do
	}
	return sameApplyError(gotErr, wantErr)
}

func (j *bufferJudge) advance(call bufferCall) *suite.Violation {
	before := j.model.Waiting()
	wanted := &applyLog{fail: call.fail}
	wantErr := j.model.Advance(call.Group, call.Version, wanted.apply)
	seen := wanted.forTarget()
	gotErr := j.target.Advance(call.Group, call.Version, seen.apply)
	j.c.CoverIf(before-j.model.Waiting() > len(wanted.events), coverSkip)
	j.c.CoverIf(wantErr != nil, coverWaitingFails)
	if v := j.sameApplies(seen, wanted); v != nil {
		return v
	}
	return sameApplyError(gotErr, wantErr)
}

func (j *bufferJudge) overdue(now int64) *suite.Violation {
	var kept suite.Kept[targets.Gap]
	kept.Keep(j.gaps)
	got, want := j.target.Overdue(now), j.model.Overdue(now)
	j.c.CoverIf(len(want) > 1, coverGaps)
	if !slices.Equal(got, want) {
		quoted := func(g targets.Gap) string { return fmt.Sprintf("%q misses %d;", g.Group, g.Missing) }
		return suite.Broke("Overdue lists, sorted, the groups whose oldest waiting event arrived Wait or more ago",
			"returned %s", suite.Difference(describeAll(got, quoted), describeAll(want, quoted)))
	}
	if change := kept.Changed(); change != "" {
		return suite.Broke("Overdue changes nothing", "%s", change)
	}
	j.gaps = got
	return nil
}

func (j *bufferJudge) sameApplies(got, want *applyLog) *suite.Violation {
	n := len(want.events)
	j.c.CoverIf(n > 256, coverLongChain)
	j.c.CoverIf(n > 1024, coverHugeChain)
	j.c.CoverIf(n > 0 && want.events[n-1].Version > 1<<53, coverHugeVersion)
	if slices.Equal(got.events, want.events) {
		return nil
	}
	quoted := func(e targets.Event) string { return fmt.Sprintf("%q v%d digest %d;", e.Group, e.Version, e.Digest) }
	return suite.Broke("exactly the events that are ready are applied, in order",
		"called apply with %s", suite.Difference(describeAll(got.events, quoted), describeAll(want.events, quoted)))
}

func sameApplyError(got, want error) *suite.Violation {
	if errors.Is(got, want) {
		return nil
	}
	return suite.Broke("the error is that of the apply that failed, if one did", "returned the error %v, want %v", got, want)
}

func describeAll[V any](values []V, describe func(V) string) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = describe(v)
	}
	return texts
}

var errApply = errors.New("the suite's apply failed")

// applyLog is the apply function of one call.
type applyLog struct {
	fail   uint64 // the version that fails, or 0
	most   int    // if not 0, more calls than this are an endless loop
	events []targets.Event
}

// forTarget returns an empty log for the target, given the model's.
func (l *applyLog) forTarget() *applyLog {
	return &applyLog{fail: l.fail, most: len(l.events) + 100_000}
}

func (l *applyLog) apply(e targets.Event) error {
	if l.most != 0 && len(l.events) == l.most {
		panic(fmt.Sprintf("the suite stopped a call that applies without end, now at version %d", e.Version))
	}
	l.events = append(l.events, e)
	if l.fail != 0 && e.Version == l.fail {
		return errApply
	}
	return nil
}
