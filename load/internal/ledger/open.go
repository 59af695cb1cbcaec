package ledger

import (
	"fmt"

	"github.com/checkback/checkback/oracles/history"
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
	// Unsent messages are committed, but neither delivered nor stored as a half.
	Unsent int
	// Unapplied messages are committed and delivered, but not applied by all.
	Unapplied int
	// Unanswered operations timed out, and have not committed.
	Unanswered int
}

// Any reports whether anything is open.
func (o Open) Any() bool { return o.Halves+o.Unsent+o.Unapplied+o.Unanswered > 0 }

// String names the first thing that is open.
func (o Open) String() string {
	switch {
	case o.Halves > 0:
		return fmt.Sprintf("%d halves that the broker will check again", o.Halves)
	case o.Unsent > 0:
		return fmt.Sprintf("%d committed messages not sent", o.Unsent)
	case o.Unapplied > 0:
		return fmt.Sprintf("%d delivered messages not applied", o.Unapplied)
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
	open := Open{Progress: l.progress}
	for _, h := range l.halves {
		if h.stored && (h.queueOffset < 0 || h.queueOffset >= scanned[h.broker]) {
			open.Halves++
			if h.quietAt != l.progress || h.quietCopies < scansAsProof {
				open.Unscanned++
			}
		}
	}
	for _, op := range l.order {
		for i := range op.messages {
			switch m := &op.messages[i]; {
			case !m.committed && op.timedOut:
				open.Unanswered++
			case m.committed && !m.delivered && m.halves == 0:
				open.Unsent++
			case m.committed && m.delivered && m.firstUnapplied() >= 0:
				open.Unapplied++
			}
		}
	}
	return open
}

func (m *message) firstUnapplied() int {
	for consumer, applied := range m.applied {
		if !applied {
			return consumer
		}
	}
	return -1
}

// Settle declares that all evidence is in, unless there was progress after the
// given survey: what has not committed by now has rolled back. It ends the history.
func (l *Ledger) Settle(survey Open) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.progress != survey.Progress {
		return false
	}
	untapped := 0
	for _, op := range l.order {
		for i := range op.messages {
			m := &op.messages[i]
			if !m.committed {
				l.recordOn(m, history.Event{Kind: history.Local, Outcome: history.RolledBack})
			}
			if !m.tapped && (m.delivered || m.halves > 0) {
				untapped++
			}
		}
	}
	if untapped > 0 {
		l.record(history.Event{Kind: history.Doubt, Reason: fmt.Sprintf("%d messages reached the broker without passing the tap", untapped)})
	}
	l.record(history.Event{Kind: history.Settled})
	l.sealed = true
	return true
}

// Seal ends the history without settling it.
func (l *Ledger) Seal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sealed = true
}
