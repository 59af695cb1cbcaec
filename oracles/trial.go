package oracles

import (
	"cmp"
	"slices"
	"strings"

	"github.com/checkback/checkback/oracles/history"
)

// trial is one pass over a Judge's facts. It takes one operation at a time,
// so that only the facts themselves are ever all in memory.
type trial struct {
	*Judge
	rules
	header history.Header
	report *Report

	settled bool
	doubted bool // some events are known to be missing
	behind  bool // the harness could not keep up

	op        operation
	scratch   scratch
	tally     tally
	plans     plans
	entities  entities
	outages   outages
	waits     []Span // of ordered messages, from first delivery to apply, if there are outages
	orderings orderings
	machine   machine
	missing   map[string]Missing
}

// Report judges the events added so far. More may be added afterwards.
func (j *Judge) Report() *Report {
	t := &trial{Judge: j, header: mergeHeaders(j.headers), report: &Report{}}
	t.rules = j.rules(&t.header)
	r := t.report
	r.Format, r.Violations = SummaryFormat, map[Invariant]int{}
	if j.start <= j.end {
		r.Start, r.End = j.start, j.end
	}
	if len(j.headers) > 0 {
		header := t.header
		r.Run = &header
	}
	t.settled = j.saw(history.Settled)
	r.Settled, t.doubted = t.settled, j.malformed
	t.tally.first, t.tally.last = never, -never
	r.backlog.checkMax = t.checkMax

	t.divideTime()
	t.readOthers()
	t.buildMachine()
	if j.tooLarge {
		t.lack(tooLarge)
	} else {
		for id := range j.ids.len() {
			t.judgeOperation(id + 1)
		}
		t.judgeOrderings()
	}
	t.reportCounts()
	t.reportLatencies()
	t.reportActivity()
	t.reportBacklog()
	t.reportPlans()
	t.reportMissing()
	t.reportEntities()
	r.conclude()
	t.reportThresholds()
	return r
}

// readOthers takes in the events that have no id.
func (t *trial) readOthers() {
	var outages, producers []*history.Event
	for i := range t.others {
		switch e := &t.others[i]; e.Kind {
		case history.Fault:
			outages = append(outages, e)
		case history.Registered:
			producers = append(producers, e)
		case history.Skip:
			t.addSkip(e)
		case history.Untested:
			put(&t.report.NotTested, e.Name, max(e.Reason, t.report.NotTested[e.Name]))
		case history.Doubt:
			t.lack(cmp.Or(e.Reason, "the history says that evidence is missing"))
			t.doubted = t.doubted || e.Name != history.OnlyLoad
			t.behind = t.behind || e.Name == history.OnlyLoad
		}
	}
	t.findOutages(outages)
	t.findNoProducer(producers)
}

// The reasons for Inconclusive that the oracles find by themselves.
const (
	noMessage      = "the history has no message at all, or none after the warm-up"
	runCutShort    = "the run ended before it settled"
	stillOpen      = "the history is not settled, and something is still open"
	withheld       = "something is still open, but with evidence missing it cannot be called lost or stuck"
	notYetDue      = "the history ends before a delayed message is due"
	noLocal        = "a half was committed or delivered, but no local event says what the database did"
	whichMessage   = "an id has several messages, and an event names no topic or version to say which it is about"
	whichHalf      = "a message has several halves, and a decision does not say which it is about"
	whichConsumer  = "several consumers are declared, and an apply names none"
	unnamedApply   = "order cannot be judged: some applies name their consumer, and some do not"
	twoProducers   = "order cannot be judged: a group has two producers and no versions"
	changedGroup   = "order cannot be judged: an entity changed its group"
	someVersions   = "order cannot be judged: only some messages of an entity have a version, and versions start at 1"
	unknownOrder   = "order cannot be judged: the apply of an earlier message may be among the missing events"
	faultNotFired  = "a fault never fired: "
	malformedEvent = "an event lacks its kind, id or outcome"
	tooLarge       = "the history has over 4 billion events, or over 65,535 names of topics, consumers, sources and states"
)

// lack records a reason that concerns the whole history.
func (t *trial) lack(reason string) { put(&t.missing, reason, Missing{Reason: reason}) }

// lackFor records a reason that concerns one id or entity.
func (t *trial) lackFor(reason string, example []byte) {
	m := t.missing[reason]
	if m.Count == 0 || string(example) < m.Example {
		m.Reason, m.Example = reason, string(example)
	}
	m.Count++
	result := t.entities.of(string(example))
	result.Missing = append(result.Missing, reason)
	put(&t.missing, reason, m)
}

// openReason says why something unfinished is not a violation.
func (t *trial) openReason() string {
	if t.settled {
		return withheld
	}
	return stillOpen
}

// pastDoubt reports whether the history runs so far beyond an instant that an
// event which came before it, on whatever clock, would be there.
func (t *trial) pastDoubt(at history.Time) bool { return t.settled || at+t.clockError <= t.end }

func (t *trial) reportMissing() {
	r := t.report
	if t.malformed {
		t.lack(malformedEvent)
	}
	if !t.tally.evidence && !t.tooLarge {
		t.lack(noMessage)
	}
	if !t.settled && t.header.DurationMS > 0 {
		t.lack(runCutShort)
	}
	for _, fault := range t.header.Faults {
		_, fired := r.Hits[fault]
		if _, untested := r.NotTested[fault]; !fired && !untested {
			t.lack(faultNotFired + fault)
		}
	}
	if t.header.Shard != nil {
		t.lackShards()
	}
	for _, m := range t.missing {
		r.Missing = append(r.Missing, m)
	}
	slices.SortFunc(r.Missing, func(a, b Missing) int { return strings.Compare(a.Reason, b.Reason) })
}

func (s *Summary) conclude() {
	if len(s.Missing) == 0 {
		s.Business, s.Protocol = Pass, Pass
	}
	for inv := range s.Violations {
		if inv.Protocol() {
			s.Protocol = Fail
		} else {
			s.Business = Fail
		}
	}
	s.Verdict = s.Business.Worse(s.Protocol)
}
