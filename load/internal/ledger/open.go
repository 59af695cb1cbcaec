package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/load/scenario"
)

// scansAsProof is how often the broker must have come back to a half, with
// nothing gained, before waiting any longer counts as pointless.
const scansAsProof = 3

// Open says what may still change in a run.
type Open struct {
	// Progress differs from that of an earlier Open if any operation got on.
	Progress uint64
	// Halves counts those that the broker will look at again. Of these,
	// Unscanned are the ones it has hardly looked at since the last progress.
	Halves, Unscanned int
	// Bypassed halves are done with, although the tap saw no decision.
	Bypassed int
	// Unsent messages are owed, but neither delivered nor stored as a half.
	Unsent int
	// Unapplied messages are owed and delivered, but not applied by all.
	Unapplied int
	// Unanswered operations timed out, and have not committed.
	Unanswered int
	// Unclosed orders are in no final state, although their timer has fired.
	Unclosed int
	// Timers are not yet due; the last of them will be at LastDue.
	Timers  int
	LastDue time.Time

	scanned map[string]int64
}

// Any reports whether anything is open.
func (o Open) Any() bool { return o.Halves+o.Unsent+o.Unapplied+o.Unanswered+o.Unclosed+o.Timers > 0 }

// String names the first thing that is open.
func (o Open) String() string {
	switch {
	case o.Timers > 0:
		return fmt.Sprintf("%d timers that are not yet due", o.Timers)
	case o.Halves > 0:
		return fmt.Sprintf("%d halves that the broker will check again", o.Halves)
	case o.Unsent > 0:
		return fmt.Sprintf("%d messages not delivered", o.Unsent)
	case o.Unapplied > 0:
		return fmt.Sprintf("%d delivered messages not applied", o.Unapplied)
	case o.Unclosed > 0:
		return fmt.Sprintf("%d orders to reach a final state", o.Unclosed)
	case o.Unanswered > 0:
		return fmt.Sprintf("%d requests that timed out", o.Unanswered)
	default:
		return "nothing"
	}
}

// Open surveys the run. scanned holds each broker's position in its half queue,
// and must have been read before the half queues were read to their ends.
func (l *Ledger) Open(scanned map[string]int64) Open {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := Open{Progress: l.progress, scanned: scanned}
	for _, h := range l.halves {
		switch {
		case !h.stored:
		case h.queueOffset < 0: // the broker loses a half that also has a delay level
			open.Halves++
		case h.queueOffset >= scanned[h.broker]:
			if open.Halves++; h.quietAt != l.progress || h.quietCopies < scansAsProof {
				open.Unscanned++
			}
		case !h.decided:
			open.Bypassed++
		}
	}
	now := time.Now()
	for _, op := range l.order {
		for m := range op.all() {
			l.survey(&open, m, now)
		}
	}
	return open
}

func (l *Ledger) survey(open *Open, m *message, now time.Time) {
	spec := &l.Messages[m.spec]
	owed := m.committed != 0 || (m.sent && spec.Kind != scenario.Plain)
	switch {
	case m.version == 0 && m.op.firstVersion(m.spec) != m: // its versions stand for it
	case !owed && m.op.timedOut:
		open.Unanswered++
	case owed && !m.delivered && m.due.After(now):
		if open.Timers++; m.due.After(open.LastDue) {
			open.LastDue = m.due
		}
	case owed && !m.delivered && (m.halves == 0 || spec.Resent):
		open.Unsent++
	case owed && m.delivered && l.firstUnapplied(m) != nil:
		open.Unapplied++
	case m.delivered && !m.due.IsZero() && m.op.state != "" &&
		!slices.ContainsFunc(l.State.Final, func(final string) bool { return strings.EqualFold(final, m.op.state) }):
		open.Unclosed++
	}
}

// firstVersion returns the first version seen of a declared message or, if
// there is none, that message.
func (op *operation) firstVersion(spec int) *message {
	if i := slices.IndexFunc(op.versions, func(m *message) bool { return m.spec == spec }); i >= 0 {
		return op.versions[i]
	}
	return &op.messages[spec]
}

func (l *Ledger) firstUnapplied(m *message) *scenario.Consumer {
	for i, applied := range m.applied {
		if consumer := &l.Messages[m.spec].Consumers[i]; !applied && !consumer.Optional {
			return consumer
		}
	}
	return nil
}
