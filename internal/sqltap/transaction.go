package sqltap

import (
	"maps"
	"slices"
)

// status holds the server's SERVER_STATUS_ flags.
type status uint16

const (
	statusInTransaction status = 1 << 0
	statusAutocommit    status = 1 << 1
	statusMoreResults   status = 1 << 3
	statusCursor        status = 1 << 6
	statusNoBackslashes status = 1 << 9
)

func (s status) has(flag status) bool { return s&flag != 0 }

// transaction is what is known of a connection's current transaction.
type transaction struct {
	status     status // as the server last reported it
	number     uint64 // zero until a step involves an id
	writes     []Write
	ids        []string       // of the last statement that carried any
	savepoints map[string]int // how many writes came before each
}

// commits reports whether s would commit if it ran now.
func (t *transaction) commits(s statement) bool {
	open, auto := t.status.has(statusInTransaction), t.status.has(statusAutocommit)
	switch s.verb {
	case verbWrite:
		return auto && !open
	case verbCommit, verbBegin:
		return open
	case verbAutocommitOn:
		return open && !auto
	default:
		return false
	}
}

// ran records that s succeeded, and left the server in the state after.
func (t *transaction) ran(s statement, after status) {
	switch s.verb {
	case verbBegin, verbCommit, verbRollback:
		// The flags do not show it if another transaction began at once.
		t.forget()
	case verbSavepoint:
		if t.savepoints == nil {
			t.savepoints = map[string]int{}
		}
		t.savepoints[s.savepoint] = len(t.writes)
	case verbRollbackTo:
		if n, ok := t.savepoints[s.savepoint]; ok && n < len(t.writes) {
			t.writes = t.writes[:n:n]
		}
	default:
		s = t.inherit(s)
		t.writes, t.ids = appendWrites(t.writes, s), orElse(s.ids, t.ids)
	}
	t.observe(after)
}

// inherit gives a write with no id those that its transaction last carried. An
// ORM finds a row by its business key, and then updates it by a surrogate one.
func (t *transaction) inherit(s statement) statement {
	if s.table != "" {
		s.ids = orElse(s.ids, t.ids)
	}
	return s
}

func orElse(ids, others []string) []string {
	if len(ids) > 0 {
		return ids
	}
	return others
}

func (t *transaction) observe(now status) {
	t.status = now
	if !now.has(statusInTransaction) {
		t.forget()
	}
}

func (t *transaction) forget() { *t = transaction{status: t.status} }

// preview describes the step that these statements would be, and whether it
// involves an id. It leaves Txn to the caller.
func (t *transaction) preview(statements []statement) (step Step, involved bool) {
	future := *t
	if len(statements) > 1 {
		future.savepoints = maps.Clone(t.savepoints)
	}
	for i, s := range statements {
		s = future.inherit(s)
		step.IDs = append(step.IDs, s.ids...)
		if step.Table == "" {
			step.Table = s.table
		}
		if future.commits(s) {
			step.Commit = true
			step.Writes = appendWrites(append(step.Writes, future.writes...), s)
		}
		if i < len(statements)-1 {
			future.ran(s, expected(future.status, s.verb))
		}
	}
	step.IDs, step.Writes = distinct(step.IDs), distinct(step.Writes)
	return step, len(step.IDs) > 0 || step.Commit && t.number != 0
}

// expected is the status after a statement. It is needed only between
// statements sent together, where the server has not spoken yet.
func expected(before status, v verb) status {
	auto := before.has(statusAutocommit)
	switch {
	case v == verbCommit, v == verbRollback:
		return before &^ statusInTransaction
	case v == verbAutocommitOn && !auto:
		return before&^statusInTransaction | statusAutocommit
	case v == verbAutocommitOff:
		return before &^ statusAutocommit
	case v == verbBegin, !auto:
		return before | statusInTransaction
	}
	return before
}

func appendWrites(writes []Write, s statement) []Write {
	if s.table != "" {
		for _, id := range s.ids {
			writes = append(writes, Write{ID: id, Table: s.table})
		}
	}
	return writes
}

// distinct drops repeats in place, and keeps the order.
func distinct[T comparable](list []T) []T {
	if len(list) < 2 {
		return list
	}
	seen := map[T]bool{}
	return slices.DeleteFunc(list, func(v T) bool {
		repeat := seen[v]
		seen[v] = true
		return repeat
	})
}
