package results

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/oracles/history"
)

// Explain prints what happened to one id in the histories at paths, which are
// as for Judge.
func Explain(w io.Writer, id string, paths ...string) error {
	found, err := readStories([]string{id}, paths)
	if err != nil {
		return err
	}
	var lines []string
	for _, s := range timeline(found.byID[id], found.outages, nil) {
		lines = append(lines, s.String())
	}
	if len(lines) == 0 {
		return fmt.Errorf("no event in %s has the id %q; an id is the business key, not the broker's message id", strings.Join(paths, ", "), id)
	}
	_, err = fmt.Fprintf(w, "%s\n%s\n", plain(id), strings.Join(lines, "\n"))
	return err
}

// step is one line of a timeline, or of a sequence diagram.
type step struct {
	Offset, Text string
	Lane         string
	Arrow        bool
}

func (s step) String() string { return fmt.Sprintf("%10s  %s", s.Offset, plain(s.Text)) }

// moment is a step before repeats are folded.
type moment struct {
	step
	same string // equal for lines that are repeats of one another
}

func inOrder(a, b history.Event) int {
	if order := cmp.Or(cmp.Compare(a.T, b.T), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Seq, b.Seq)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(stage(a.Kind), stage(b.Kind)), cmp.Compare(describe(a), describe(b)), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Half, b.Half))
}

// stage orders events of one instant as a message would meet them.
func stage(kind history.Kind) int {
	return slices.Index([]history.Kind{
		history.Invoke, history.Half, history.Hit, history.Local, history.Send, history.End, history.Reply, history.Check,
		history.Answer, history.Discard, history.Revive, history.Deliver, history.Apply, history.Transition,
	}, kind)
}

// timeline tells of one id's events, of the given kinds or else of all.
func timeline(own, outages []history.Event, kinds []history.Kind) []step {
	if len(own) == 0 {
		return nil
	}
	slices.SortFunc(own, inOrder)
	start, end := own[0].T, own[len(own)-1].T
	events := slices.Concat(own, during(outages, start, end))
	events = slices.DeleteFunc(events, func(e history.Event) bool { return kinds != nil && !slices.Contains(kinds, e.Kind) })
	slices.SortFunc(events, inOrder)

	halves, topics := map[string]int{}, map[string]bool{}
	for _, e := range events {
		if e.Half != "" && halves[e.Half] == 0 {
			halves[e.Half] = len(halves) + 1
		}
		if e.Topic != "" {
			topics[e.Topic] = true
		}
	}
	moments := make([]moment, len(events))
	for i, e := range events {
		var which string
		if len(halves) > 1 && e.Half != "" {
			which = fmt.Sprintf(" [half %d]", halves[e.Half])
		}
		if len(topics) > 1 && e.Topic != "" {
			which += " [" + e.Topic + "]"
		}
		moments[i].Offset, moments[i].Text = fmt.Sprintf("%+.3fs", e.T.Sub(start).Seconds()), describe(e)+which
		moments[i].Lane, moments[i].Arrow = lane(e)
		e.N = 0
		moments[i].same = describe(e) + which
	}
	return fold(moments)
}

// during keeps the outage events from start to end, and the beginnings of
// outages that were already on.
func during(outages []history.Event, start, end history.Time) []history.Event {
	slices.SortFunc(outages, inOrder)
	var kept []history.Event
	for _, e := range outages {
		if e.T < start {
			kept = slices.DeleteFunc(kept, func(earlier history.Event) bool { return earlier.Name == e.Name })
		}
		if e.T <= end && (e.On || e.T >= start) {
			kept = append(kept, e)
		}
	}
	return kept
}

// fold prints a run of repeated lines, or of repeated groups of lines, once.
func fold(moments []moment) (steps []step) {
	const longestGroup = 6
	for len(moments) > 0 {
		group, repeats := 1, 0
		for size := 1; size <= longestGroup && repeats == 0; size++ {
			if n := countRepeats(moments, size); n > 1 {
				group, repeats = size, n
			}
		}
		for _, m := range moments[:group] {
			steps = append(steps, m.step)
		}
		covered := group * (1 + repeats)
		if repeats > 0 {
			what := "the line above"
			if group > 1 {
				what = fmt.Sprintf("the %d lines above", group)
			}
			steps = append(steps, step{Offset: "…", Lane: "aside", Text: fmt.Sprintf("%s %s more times, until %s", what, number(repeats), moments[covered-1].Offset)})
		}
		moments = moments[covered:]
	}
	return steps
}

// countRepeats counts how often the first size moments come again at once.
func countRepeats(moments []moment, size int) int {
	i := size
	for i < len(moments) && moments[i].same == moments[i-size].same {
		i++
	}
	return i/size - 1
}

func describe(e history.Event) string {
	text := happening(e)
	if e.Version != 0 {
		entity := cmp.Or(e.Entity, e.Group, e.ID)
		text += fmt.Sprintf(", version %d", e.Version) + either(entity != e.ID, " of "+entity, "")
	}
	if e.HasDue {
		text += fmt.Sprintf(", due in %v", e.Due.Sub(e.T).Round(time.Millisecond))
	}
	if e.Delay > 0 {
		text += fmt.Sprintf(" (held back for %v)", e.Delay.Round(time.Millisecond))
	}
	if e.Copy {
		text += " (a copy made by a fault)"
	}
	if e.Dropped {
		text += " (dropped on the way)"
	}
	return text
}

func happening(e history.Event) string {
	detail := func(prefix, text string) string {
		if text == "" {
			return ""
		}
		return prefix + text
	}
	switch e.Kind {
	case history.Invoke:
		return "the operation begins" + detail(", with the plan ", e.Plan)
	case history.Reply:
		return either(e.Reason == "", "the service replies: success", "the request fails: "+e.Reason)
	case history.Half:
		return "the broker stores the half"
	case history.End:
		return "the producer says " + e.Decision.String()
	case history.Check:
		return "the broker checks back" + either(e.N > 0, fmt.Sprintf(", number %d", e.N), "")
	case history.Answer:
		return "the service answers " + e.Decision.String()
	case history.Discard:
		return "the broker discards the half"
	case history.Revive:
		return "the discarded half is put back"
	case history.Local:
		return either(e.Outcome == history.Committed, "the database commits", "the transaction is rolled back")
	case history.Send:
		return "the broker acknowledges the message"
	case history.Deliver:
		return "the message is delivered" + detail(" to ", e.Consumer)
	case history.Apply:
		return "the message is applied" + detail(" by ", e.Consumer)
	case history.Transition:
		return either(e.From == "", "the order is created as ", "the state goes from "+e.From+" to ") + e.To
	case history.Hit:
		return "fault: " + e.Name
	case history.Fault:
		return "outage: " + e.Name + either(e.On, " begins", " ends")
	default:
		return e.Kind.String()
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
