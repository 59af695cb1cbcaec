package results

import (
	"fmt"
	"slices"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

// stories holds the events of a few ids, and the outages.
type stories struct {
	byID    map[string][]history.Event
	outages []history.Event
}

func readStories(ids, paths []string) (stories, error) {
	s := stories{byID: map[string][]history.Event{}}
	err := read(paths, func(e *history.Event) {
		switch {
		case e.Kind.HasID() && slices.Contains(ids, e.ID):
			s.byID[e.ID] = append(s.byID[e.ID], *e)
		case e.Kind == history.Fault:
			s.outages = append(s.outages, *e)
		}
	})
	return s, err
}

// readExamples reads the story of each invariant's simplest finding. It reads
// none from pipes, which have been read already.
func readExamples(r *oracles.Report, paths []string) (stories, error) {
	var ids []string
	for invariant := range r.Violations {
		f, _ := simplest(r, invariant)
		ids = append(ids, f.ID)
	}
	if len(ids) == 0 || !rereadable(paths) {
		return stories{}, nil
	}
	return readStories(ids, paths)
}

func simplest(r *oracles.Report, invariant oracles.Invariant) (oracles.Finding, bool) {
	if i := slices.IndexFunc(r.Findings, func(f oracles.Finding) bool { return f.Invariant == invariant }); i >= 0 {
		return r.Findings[i], true
	}
	return oracles.Finding{}, false
}

// abridged tells a finding's story in at most so many steps. A longer one loses
// the events that say little about the invariant, and then its middle. The hint
// says where the rest is.
func (s stories) abridged(f oracles.Finding, most int, hint string) []step {
	steps := timeline(s.byID[f.ID], s.outages, nil)
	if len(steps) <= most {
		return steps
	}
	all := len(steps)
	if telling := timeline(s.byID[f.ID], s.outages, tellingKinds(f.Invariant)); len(telling) > 0 {
		steps = telling
	}
	rest := step{Offset: "…", Lane: "aside", Text: fmt.Sprintf("%d more lines%s", all-min(len(steps), most-1), hint)}
	if len(steps) < most {
		return append(steps, rest)
	}
	return slices.Replace(steps, most/2, most/2+len(steps)-most+1, rest)
}

// lane places an event in a sequence diagram of MySQL, service, broker and
// consumer, by the page's class names.
func lane(e history.Event) (classes string, arrow bool) {
	switch e.Kind {
	case history.Local, history.Transition:
		classes = "mysql left"
	case history.Half, history.End, history.Answer, history.Send:
		classes = "broker right"
	case history.Check:
		classes = "broker left"
	case history.Deliver:
		classes = "consumer right"
	case history.Invoke, history.Reply:
		return "service", false
	case history.Discard, history.Revive:
		return "at-broker", false
	case history.Apply:
		return "at-consumer", false
	default:
		return "fault", false
	}
	return classes + either(e.Dropped, " dropped", ""), true
}
