package oracles

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/checkback/checkback/oracles/history"
)

// outages lists when each outage was on, sorted by name.
type outages []outage

type outage struct {
	name  string
	spans []Span
}

// outageSet has a bit for each of the first 64 outages.
type outageSet uint64

// spansOf returns, by name, the times from an event whose On equals opens until
// the next one whose On does not, or else until end.
func spansOf(events []*history.Event, opens bool, end history.Time) map[string][]Span {
	slices.SortFunc(events, func(a, b *history.Event) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.T, b.T), strings.Compare(a.Source, b.Source), cmp.Compare(a.Seq, b.Seq))
	})
	var spans map[string][]Span
	open := false
	for i := 0; i < len(events); {
		e := events[i]
		open = open && events[i-1].Name == e.Name
		// If nothing orders an on and an off, each of them changes the state.
		var opening, closing bool
		for ; i < len(events) && events[i].Name == e.Name && events[i].T == e.T && events[i].Source == e.Source && events[i].Seq == e.Seq; i++ {
			opening, closing = opening || events[i].On == opens, closing || events[i].On != opens
		}
		for range 2 {
			switch list := spans[e.Name]; {
			case open && closing:
				list[len(list)-1].To, open, closing = e.T, false, false
			case !open && opening:
				put(&spans, e.Name, append(list, Span{e.T, end}))
				open, opening = true, false
			}
		}
	}
	return spans
}

func (t *trial) findOutages(events []*history.Event) {
	if len(events) == 0 {
		return
	}
	spans := spansOf(events, true, t.end)
	for _, name := range slices.Sorted(maps.Keys(spans)) {
		t.outages = append(t.outages, outage{name, spans[name]})
		put(&t.report.Hits, name, 0)
	}
}

// during returns the outages that were on at some time from from to until.
func (all outages) during(from, until history.Time) (set outageSet) {
	for i, o := range all[:min(len(all), 64)] {
		first := sort.Search(len(o.spans), func(k int) bool { return o.spans[k].To >= from })
		if first < len(o.spans) && o.spans[first].From <= until {
			set |= 1 << i
		}
	}
	return set
}

func (all outages) names(set outageSet) (names []string) {
	for i, o := range all {
		if set>>i&1 != 0 {
			names = append(names, o.name)
		}
	}
	return names
}

func (t *trial) reportOutages() {
	r := t.report
	for _, o := range t.outages {
		for _, s := range o.spans {
			out := Outage{Name: o.name, StartMS: millis(s.From - r.Start), EndMS: millis(s.To - r.Start), StallMS: millis(t.stall(s))}
			var done history.Time
			if out.Backlog, done = r.backlog.drain(s.To); done != never {
				out.Drained, out.DrainMS = true, millis(done-s.To)
			}
			r.Outages = append(r.Outages, out)
		}
	}
	slices.SortStableFunc(r.Outages, func(a, b Outage) int { return cmp.Compare(a.StartMS, b.StartMS) })
}

// stall is the longest wait of an ordered message that was not over when an
// outage began. One that starts after the outage counts only until the next outage.
func (t *trial) stall(s Span) (longest history.Time) {
	next := never
	for _, o := range t.outages {
		if i := sort.Search(len(o.spans), func(k int) bool { return o.spans[k].From > s.To }); i < len(o.spans) {
			next = min(next, o.spans[i].From)
		}
	}
	for _, w := range t.waits {
		if w.From > s.To {
			w.To = min(w.To, next)
		}
		if w.To >= s.From {
			longest = max(longest, w.To-w.From)
		}
	}
	return longest
}

func (t *trial) findNoProducer(events []*history.Event) {
	var spans []Span
	for _, list := range spansOf(events, false, t.end) {
		spans = append(spans, list...)
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	r := t.report
	for _, s := range spans {
		if last := len(r.NoProducer) - 1; last >= 0 && s.From <= r.NoProducer[last].To {
			r.NoProducer[last].To = max(r.NoProducer[last].To, s.To)
		} else if s.From < s.To {
			r.NoProducer = append(r.NoProducer, s)
		}
	}
	for _, s := range r.NoProducer {
		r.NoProducerMS += millis(s.To - s.From)
	}
}
