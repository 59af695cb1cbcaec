package sim

import (
	"cmp"
	"fmt"

	"github.com/checkback/checkback/oracles/history"
)

// note is a change of state that a history has no event for.
type note struct {
	t        history.Time
	before   int // the index of the next event
	id, text string
}

func (w *world) note(id, text string) {
	w.notes = append(w.notes, note{w.now, len(w.events), id, text})
}

// Log returns the state-transition log: a line for each thing that happened,
// with its time and the order or message that it happened to.
func (r *Result) Log() []string {
	var lines []string
	add := func(t history.Time, id, text string) {
		if text != "" {
			lines = append(lines, fmt.Sprintf("%8.3fs  %-4s %s", t.Sub(0).Seconds(), id, text))
		}
	}
	notes := r.notes
	for i := range r.History {
		for ; len(notes) > 0 && notes[0].before == i; notes = notes[1:] {
			add(notes[0].t, notes[0].id, notes[0].text)
		}
		e := &r.History[i]
		add(e.T, e.ID, describe(e))
	}
	return lines
}

// describe returns nothing for an event that adds nothing to the story.
func describe(e *history.Event) string {
	switch e.Kind {
	case history.Invoke:
		return "order placed"
	case history.Hit:
		return "fault: " + e.Name
	case history.Half:
		return "half " + e.Half + " stored"
	case history.End:
		return "the producer ends half " + e.Half + ": " + describeDecision(e)
	case history.Check:
		return fmt.Sprintf("check-back %d for half %s%s", e.N, e.Half, only(e.Dropped, " (dropped)"))
	case history.Answer:
		return fmt.Sprintf("answer to check-back %d for half %s: %s", e.N, e.Half, describeDecision(e))
	case history.Discard:
		return "half " + e.Half + " discarded: its check budget is spent"
	case history.Local:
		if e.Outcome == history.Committed {
			return "transaction: open → committed"
		}
		return "transaction: rolled back"
	case history.Send:
		return "sent to " + e.Topic + only(e.HasDue, fmt.Sprintf(", due at %.3fs", e.Due.Sub(0).Seconds())) +
			only(e.Group != e.Entity, " in group "+e.Group)
	case history.Deliver:
		if e.Consumer == "" {
			return only(e.Entity == "", "visible in "+e.Topic)
		}
		return "received by " + e.Consumer
	case history.Apply:
		return "applied by " + e.Consumer
	case history.Skip:
		return fmt.Sprintf("reconciliation gives up version %d of %s", e.Version, e.Entity)
	case history.Transition:
		return "order: " + cmp.Or(e.From, "none") + " → " + e.To
	case history.Fault:
		return "outage " + e.Name + only(e.On, " begins") + only(!e.On, " ends")
	case history.Settled:
		return "settled"
	default:
		return ""
	}
}

func describeDecision(e *history.Event) string {
	return e.Decision.String() + only(e.Dropped, " (dropped)") + only(e.Copy, " (duplicate)") + only(e.Delay > 0, " (delayed)")
}

func only(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
