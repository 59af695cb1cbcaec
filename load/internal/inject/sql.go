package inject

import (
	"slices"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/sqltap"
)

// Tables lists the tables whose writes Step must be told of.
func (in *Injector) Tables() []string {
	tables := slices.Concat(in.commitTables, in.effectTables)
	if in.Ledger.State != nil {
		tables = append(tables, in.Ledger.State.Table)
	}
	return tables
}

// Step decides the fate of a statement or a commit that carries ids.
//
// No SQL is parsed. A transaction belongs to a check-back if it first carries
// the id while one is unanswered, to a consumer if it writes an effect's table,
// and otherwise to the business operation.
func (in *Injector) Step(step sqltap.Step) (action sqltap.Action) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !slices.Contains(in.effectTables, step.Table) || slices.Contains(in.commitTables, step.Table) {
		in.statement(step, &action)
	}
	for _, id := range step.IDs {
		if s := in.subjects[id]; s != nil && s.race != nil && action.Wait == nil {
			action.Wait = in.run(s, step)
		}
	}
	if step.Commit && !action.Fail {
		for _, w := range step.Writes {
			switch s := in.subjects[w.ID]; {
			case s == nil || s.checkTxn == step.Txn:
			case !s.committing && slices.Contains(in.commitTables, w.Table):
				in.businessCommit(s, step.Txn, &action)
			case s.businessTxn != step.Txn && slices.Contains(in.effectTables, w.Table):
				in.applyCommit(s, &action)
			}
		}
	}
	return action
}

func (in *Injector) statement(step sqltap.Step, action *sqltap.Action) {
	var checked []*subject
	for _, id := range step.IDs {
		switch s := in.subjects[id]; {
		case s == nil:
		case s.businessTxn == step.Txn:
			s.starting = false
		case s.checking:
			s.checkTxn, s.queried = step.Txn, true
			checked = append(checked, s)
			action.Fail = action.Fail || (s.plan.Has(faults.FailCheckQuery) && s.checks == 1 && !s.starting)
		case !s.committing:
			if s.starting {
				in.holdSQL(s, faults.HoldBegin, action)
			} else if s.halves == 0 && s.due(faults.HoldBegin) {
				in.unfit[faults.HoldBegin] = "the service begins its transaction before it sends the half"
			}
			s.businessTxn, s.starting = step.Txn, false
		}
	}
	if action.Fail {
		// A batched query fails for every check-back in it.
		for _, s := range checked {
			if !s.fired.Has(faults.FailCheckQuery) {
				in.hit(s, faults.FailCheckQuery)
			}
		}
	}
}

func (in *Injector) businessCommit(s *subject, txn uint64, action *sqltap.Action) {
	s.committing, s.businessTxn = true, txn
	in.holdSQL(s, faults.HoldCommit, action)
	action.Fail = in.once(s, faults.FailCommit) || action.Fail
	action.LoseReply = in.once(s, faults.LoseCommitReply) || action.LoseReply
}

func (in *Injector) applyCommit(s *subject, action *sqltap.Action) {
	if action.Wait == nil && in.once(s, faults.SlowApply) {
		action.Wait = in.hold(faults.SlowApply, slowApply, true).released
	}
	action.Fail = in.once(s, faults.FailApply) || action.Fail
}

// holdSQL holds a step, unless that would take too much of the service's pool.
func (in *Injector) holdSQL(s *subject, fault faults.Plan, action *sqltap.Action) {
	if action.Wait == nil && in.heldSQL < in.MaxHeld && in.once(s, fault) {
		action.Wait = in.holdForChance(s, fault)
	}
}
