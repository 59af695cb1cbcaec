package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// Settle declares that all evidence is in, unless there was progress after the
// given survey: what has not committed by now has rolled back. It ends the history,
// except that a shard goes on to record what its taps see of the others.
func (l *Ledger) Settle(survey Open) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.progress != survey.Progress {
		return false
	}
	l.matchFailures()
	untapped, unversioned := 0, 0
	for _, op := range l.order {
		for m := range op.all() {
			switch spec := &l.Messages[m.spec]; {
			case spec.Commit == nil || m.version != 0 || op.planned.IsZero():
			case spec.Kind != scenario.Delayed && m.committed == 0:
				l.recordOn(m, history.Event{Kind: history.Local, Outcome: history.RolledBack})
			// A timer may rightly fire before its commit, or with none. The commit
			// matters only as proof that a missing timer was owed.
			case spec.Kind == scenario.Delayed && m.committed != 0 && !m.sent && !m.delivered:
				l.recordOn(m, history.Event{T: m.committed, Kind: history.Local, Outcome: history.Committed})
			}
			if m.tapped && m.version == 0 && l.Messages[m.spec].Kind == scenario.Ordered {
				unversioned++
			}
			if !m.tapped && (m.delivered || m.halves > 0) {
				untapped++
			}
		}
	}
	l.doubtSilentConsumers()
	if unversioned > 0 {
		l.record(history.Event{Kind: history.Doubt, Reason: fmt.Sprintf("%d ordered messages had no version above 0, so their order cannot be judged", unversioned)})
	}
	if untapped > 0 {
		l.record(history.Event{Kind: history.Doubt, Reason: fmt.Sprintf("%d messages reached the broker without passing the tap", untapped)})
	}
	if l.Sharded {
		l.settleShard(survey)
		return true
	}
	if survey.Bypassed > 0 {
		l.record(history.Event{Kind: history.Doubt, Reason: fmt.Sprintf("%d halves were decided by a producer that does not use the tap; give the service producer and consumer groups of its own", survey.Bypassed)})
	}
	l.record(history.Event{Kind: history.Settled})
	l.sealed = true
	return true
}

// doubtSilentConsumers records each consumer that had messages and applied none.
// That is far likelier a mistake in the target file than a finding.
func (l *Ledger) doubtSilentConsumers() {
	for i, spec := range l.Messages {
		delivered := slices.ContainsFunc(l.order, func(op *operation) bool { return op.firstVersion(i).delivered })
		for _, c := range spec.Consumers {
			if delivered && l.rows[l.effectKey(i, c.Group)] == 0 {
				e := history.Event{Kind: history.Doubt, Reason: fmt.Sprintf("group %q applied no message at all: %s; check its effect in the target file",
					c.Group, strings.Replace(noRow(&c.Effect), "this id", "any id", 1))}
				if c.Optional {
					e.Name = history.OnlyLoad
				}
				l.record(e)
			}
		}
	}
}

// Seal ends the history without settling it.
func (l *Ledger) Seal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.matchFailures()
	l.sealed = true
}
