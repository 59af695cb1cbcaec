package ledger

import (
	"strings"
	"time"

	"github.com/checkback/checkback/internal/binlog"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// Committed notes the changes of one transaction that MySQL committed at the
// given time on the harness's clock.
func (l *Ledger) Committed(at time.Time, changes []binlog.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trace.Committed(at, changes)
	for i, spec := range l.Messages {
		for _, p := range l.proven(spec.Commit, i, changes) {
			if msg := p.message; msg.committed == 0 {
				msg.committed = history.At(at)
				l.progress++
				if spec.Kind == scenario.Delayed {
					continue // see Settle
				}
				l.counts.Committed++
				l.recordOn(msg, history.Event{T: history.At(at), Kind: history.Local, Outcome: history.Committed})
			}
		}
	}
	for i, spec := range l.Messages {
		for c, consumer := range spec.Consumers {
			for _, p := range l.proven(&consumer.Effect, i, changes) {
				if l.trace != nil && p.message.op.begins(history.At(at)) {
					l.tooWide[l.effectKey(i, consumer.Group)] = true
				} else {
					l.applied(p.message, c, p.rows, history.At(at))
				}
			}
			for _, p := range l.proven(consumer.Skip, i, changes) {
				msg := p.message
				msg.applied[c] = true
				l.progress++
				l.record(history.Event{T: history.At(at), Kind: history.Skip, Topic: l.topics[i], Entity: msg.op.id, Version: msg.version, Consumer: consumer.Group})
			}
		}
	}
	if l.State != nil {
		l.transitions(changes, history.At(at))
	}
}

// transitions records the changes of orders' states. An insert is one from no state.
func (l *Ledger) transitions(changes []binlog.Change, at history.Time) {
	for _, change := range changes {
		if !strings.EqualFold(l.State.Table, change.Table) {
			continue
		}
		id, _ := change.After.Get(l.State.ID)
		from, _ := change.Before.Get(l.State.Column)
		to, _ := change.After.Get(l.State.Column)
		if op := l.adopt(id); op != nil && to != "" && from != to {
			op.state = to
			l.progress++
			l.record(history.Event{T: at, Kind: history.Transition, ID: op.id, From: from, To: to})
		}
	}
}

// applied records a consumer's effect. One effect may be several rows, such as
// a debit and a credit; the first one, which the warm-up sends alone and without
// faults, shows how many. A transaction with twice as many applied it twice.
func (l *Ledger) applied(msg *message, consumer, rows int, at history.Time) {
	group := l.Messages[msg.spec].Consumers[consumer].Group
	effect := l.effectKey(msg.spec, group)
	if l.rows[effect] == 0 {
		l.rows[effect] = rows
	}
	l.progress++
	for range max(1, rows/l.rows[effect]) {
		l.recordOn(msg, history.Event{T: at, Kind: history.Apply, Consumer: group})
	}
	if !msg.applied[consumer] {
		msg.applied[consumer] = true
		l.counts.Applied++
		if !l.Messages[msg.spec].Consumers[consumer].Optional {
			l.consumed(msg, consumer)
		}
	}
}

// begins reports whether a transaction is the one that committed op's first
// message. No consumer can have written in it.
func (op *operation) begins(at history.Time) bool {
	first := history.Time(0)
	for m := range op.all() {
		if m.committed != 0 && (first == 0 || m.committed < first) {
			first = m.committed
		}
	}
	return first == at
}

func (l *Ledger) effectKey(spec int, group string) string { return l.topics[spec] + " " + group }

// proofs counts the rows that one transaction wrote for one message.
type proofs struct {
	message *message
	rows    int
}

// proven finds the changes that are the given proof, in the order they were made.
func (l *Ledger) proven(proof *scenario.Row, spec int, changes []binlog.Change) (found []proofs) {
	places := map[*message]int{}
	for _, change := range changes {
		if proof == nil || !isProof(proof, change) {
			continue
		}
		id, _ := change.After.Get(proof.ID)
		op := l.find(id)
		if proof == l.Messages[spec].Commit {
			op = l.adopt(id)
		}
		if op == nil {
			continue
		}
		version, _ := change.After.Get(proof.Version)
		msg := op.message(spec, version)
		if _, seen := places[msg]; !seen {
			places[msg], found = len(found), append(found, proofs{message: msg})
		}
		found[places[msg]].rows++
	}
	return found
}

func isProof(proof *scenario.Row, change binlog.Change) bool {
	if !strings.EqualFold(proof.Table, change.Table) || !matches(proof.Where, change.After) {
		return false
	}
	if !proof.Update {
		return change.Op == binlog.Insert
	}
	// A later update of a row that already had these values is not the proof again.
	before, _ := change.Before.Get(proof.Version)
	after, _ := change.After.Get(proof.Version)
	return change.Op == binlog.Update && (before != after || !matches(proof.Where, change.Before) || (len(proof.Where) == 0 && proof.Version == ""))
}

func matches(where map[string]string, row binlog.Row) bool {
	for column, want := range where {
		if got, ok := row.Get(column); !ok || got != want {
			return false
		}
	}
	return true
}
