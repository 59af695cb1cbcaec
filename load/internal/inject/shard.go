package inject

import (
	"slices"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/remoting"
)

// Among shards, a check-back or an apply can pass any tap. No shard knows what
// another has done to it, so "the first" is told by what the broker says: its
// count of check-backs, and whether a message is a retry.

// roaming are the faults that act at whichever tap the traffic passes.
const roaming = faults.OnCheck | faults.FailApply | faults.SlowApply

// PlanGuest gives a plan to another shard's operation, before that begins.
func (in *Injector) PlanGuest(id string, plan faults.Plan) {
	if plan.Has(roaming) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.subjects[id] = &subject{id: id, plan: plan & roaming, committing: true}
	}
}

// firstHeard is the broker's count at the first check-back that is to reach a service.
func (s *subject) firstHeard() int {
	if s.plan.Has(faults.DropCheck) {
		return 2
	}
	return 1
}

// skipTo gives up the faults that belong to check-backs before the n-th.
func (s *subject) skipTo(n int) {
	s.checkedHere = n
	if n > 1 {
		s.fired |= faults.DropCheck
	}
	if n > s.firstHeard() {
		s.fired |= faults.DropAnswer | faults.DelayAnswer
		s.checks = max(s.checks, 1) // so its queries do not fail
	}
}

// Checking notes that the broker is sending its n-th check-back to some shard.
// Whether that has answered cannot be seen, so it gets the full time to.
func (in *Injector) Checking(id string, n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.subjects[id]
	if s == nil || n < s.firstHeard() || n <= s.checkedHere {
		return
	}
	s.checkedElsewhere = true
	if n > s.firstHeard() {
		in.release(s.untilCheck, true)
		s.untilCheck = nil
	}
	if len(s.untilChance) > 0 {
		in.releaseAfter(chanceToAnswer, slices.Clone(s.untilChance), true)
	}
}

// retrying gives up the faults of a first apply, which another shard may have had.
func (in *Injector) retrying(m *remoting.Message) {
	id := in.Ledger.RetryID(m)
	in.mu.Lock()
	defer in.mu.Unlock()
	if s := in.subjects[id]; s != nil {
		s.fired |= faults.FailApply | faults.SlowApply
	}
}
