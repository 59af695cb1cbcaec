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
	l.probe.sawRows(changes)
	for i, spec := range l.specs {
		for msg := range l.proven(spec.Commit, i, changes) {
			if !msg.committed {
				msg.committed = true
				l.counts.Committed++
				l.progress++
				l.recordOn(msg, history.Event{T: history.At(at), Kind: history.Local, Outcome: history.Committed})
			}
		}
		for c, consumer := range spec.Consumers {
			for msg, rows := range l.proven(consumer.Effect, i, changes) {
				l.applied(msg, c, rows, history.At(at))
			}
		}
	}
}

// applied records a consumer's effect. One effect may be several rows, such as
// a debit and a credit; the first one, which the warm-up sends alone and without
// faults, shows how many. A transaction with twice as many applied it twice.
func (l *Ledger) applied(msg *message, consumer, rows int, at history.Time) {
	group := l.specs[msg.spec].Consumers[consumer].Group
	effect := l.topics[msg.spec] + " " + group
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
		l.consumed(msg, consumer)
	}
}

// proven counts the changes that are the given proof, by message.
func (l *Ledger) proven(proof scenario.Row, spec int, changes []binlog.Change) map[*message]int {
	var rows map[*message]int
	for _, change := range changes {
		if !isProof(proof, change) {
			continue
		}
		value, _ := change.After.Get(proof.ID)
		if msg := l.find(value, spec); msg != nil {
			if rows == nil {
				rows = map[*message]int{}
			}
			rows[msg]++
		}
	}
	return rows
}

func isProof(proof scenario.Row, change binlog.Change) bool {
	if !strings.EqualFold(proof.Table, change.Table) || !matches(proof.Where, change.After) {
		return false
	}
	if !proof.Update {
		return change.Op == binlog.Insert
	}
	// A later update of a row that already had these values is not the proof again.
	return change.Op == binlog.Update && (len(proof.Where) == 0 || !matches(proof.Where, change.Before))
}

func matches(where map[string]string, row binlog.Row) bool {
	for column, want := range where {
		if got, ok := row.Get(column); !ok || got != want {
			return false
		}
	}
	return true
}
