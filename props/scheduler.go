package props

import (
	"fmt"
	"slices"
	"testing"

	"github.com/checkback/checkback/oracles/model"
	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
)

// Scheduler tests an implementation of [targets.Scheduler] against an exact
// model. Each call of build must return a new, empty scheduler that shares no
// state with the others. The suite never calls one scheduler concurrently.
func Scheduler(t *testing.T, build func() targets.Scheduler) {
	t.Helper()
	schedulerSuite(build).Run(t)
}

type schedulerPlan = suite.Plan[struct{}, schedulerStep]

const (
	coverTie         = "a tie in one drain"
	coverDueNow      = "an id due exactly at the drain"
	coverClockBack   = "a clock that went back"
	coverReuse       = "an id reused"
	coverRefused     = "a call refused"
	coverCancel      = "a pending id cancelled"
	coverHugeTimer   = "an id or due time above 2^53"
	coverLargeDrain  = "over 256 ids in one drain"
	coverHugeDrain   = "over 1,024 ids in one drain"
	coverTwoInstance = "two instances at once"
)

func schedulerSuite(build func() targets.Scheduler) suite.Suite[struct{}, schedulerStep] {
	return suite.Suite[struct{}, schedulerStep]{
		Cases:       3000,
		Draw:        drawSchedulerPlan,
		SimplerStep: schedulerStep.simpler,
		Covers: []string{
			coverTie, coverDueNow, coverClockBack, coverReuse, coverRefused, coverCancel,
			coverHugeTimer, coverLargeDrain, coverHugeDrain, coverTwoInstance,
		},
		Play: func(plan schedulerPlan, c *suite.Case) *suite.Violation {
			return playScheduler(build, plan, c)
		},
	}
}

func playScheduler(build func() targets.Scheduler, plan schedulerPlan, c *suite.Case) *suite.Violation {
	var kept suite.Kept[int64]
	judges := map[bool]*schedulerJudge{}
	for i, step := range plan.Steps {
		c.Step(i)
		c.CoverIf(step.second, coverTwoInstance)
		if judges[step.second] == nil {
			judges[step.second] = &schedulerJudge{
				c: c, target: build(), model: model.Scheduler{}, kept: &kept, used: map[int64]int64{},
			}
		}
		for call := range step.calls {
			if v := judges[step.second].play(call); v != nil {
				v.Detail = fmt.Sprintf("%v %s", call, v.Detail)
				return v
			}
			c.Progress()
		}
		if change := kept.Changed(); change != "" {
			return suite.Broke("the caller owns the slice that Drain returns", "%s", change)
		}
	}
	return nil
}

// schedulerJudge makes each call on a target and on the model, and compares.
type schedulerJudge struct {
	c      *suite.Case
	target targets.Scheduler
	model  model.Scheduler
	kept   *suite.Kept[int64]

	// For coverage only.
	used    map[int64]int64
	drained int64
}

func (j *schedulerJudge) play(call schedulerCall) *suite.Violation {
	switch call.op {
	case schedulerAdd:
		return j.add(call.id, call.time)
	case schedulerCancel:
		got, want := j.target.Cancel(call.id), j.model.Cancel(call.id)
		j.c.CoverIf(want, coverCancel)
		if got != want {
			return suite.Broke("Cancel reports whether the id was pending", "returned %t, want %t", got, want)
		}
		return nil
	default:
		return j.drain(call.time, call.op == schedulerDrainAndWrite)
	}
}

func (j *schedulerJudge) add(id, due int64) *suite.Violation {
	got, want := j.target.Add(id, due), j.model.Add(id, due)
	if v := j.sameRefusal("Add fails unless id > 0, due >= 0 and the id is not pending", got, want); v != nil || want != nil {
		return v
	}
	_, reused := j.used[id]
	j.c.CoverIf(reused, coverReuse)
	j.c.CoverIf(max(id, due) > 1<<53, coverHugeTimer)
	j.used[id] = due
	return nil
}

func (j *schedulerJudge) drain(now int64, write bool) *suite.Violation {
	got, gotErr := j.target.Drain(now)
	want, wantErr := j.model.Drain(now)
	if v := j.sameRefusal("Drain fails if, and only if, now < 0", gotErr, wantErr); v != nil || wantErr != nil {
		return v // the slice beside an error is not specified
	}
	if !slices.Equal(got, want) {
		return suite.Broke("Drain returns every pending id that is due, by (due, id)", "returned %s", suite.Difference(got, want))
	}
	if write {
		// Its owner may sort the slice, or append to it.
		got = got[:min(cap(got), len(got)+64)]
		for i := range got {
			got[i] = -1
		}
	}
	j.kept.Keep(got)

	for i, id := range want {
		j.c.CoverIf(i > 0 && j.used[id] == j.used[want[i-1]], coverTie)
		j.c.CoverIf(j.used[id] == now, coverDueNow)
	}
	j.c.CoverIf(len(want) > 256, coverLargeDrain)
	j.c.CoverIf(len(want) > 1024, coverHugeDrain)
	j.c.CoverIf(now < j.drained, coverClockBack)
	j.drained = now
	return nil
}

func (j *schedulerJudge) sameRefusal(promise string, got, want error) *suite.Violation {
	j.c.CoverIf(want != nil, coverRefused)
	switch {
	case got == nil && want != nil:
		return suite.Broke(promise, "succeeded, want an error: %v", want)
	case got != nil && want == nil:
		return suite.Broke(promise, "failed with %q, want success", got)
	}
	return nil
}
