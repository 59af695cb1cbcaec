// Package oracles judges a history: it checks the invariants, takes the
// measures, and says which faults led to each violation.
//
// A report depends on the set of events alone, not on their order or on
// repeats. Where evidence is missing, the verdict is Inconclusive.
package oracles

import (
	"math"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/checkback/checkback/oracles/history"
)

// Judge collects events, in any order, and judges them. It is not safe for
// concurrent use.
type Judge struct {
	ids     symbols
	latest  slab[uint32] // by id: 1 + the index of the last fact added
	facts   slab[fact]
	details slab[detail]
	names   symbols // topics, consumers, sources and states
	words   symbols // plans, faults, groups, entities and producers

	headers []history.Header
	// others are the events that have no id. They are few.
	others []history.Event

	kinds      uint32 // the set of kinds seen
	start, end history.Time
	loadStart  history.Time // of the first invoke after the warm-up
	malformed  bool
	tooLarge   bool

	keepActivity bool
}

// NewJudge returns a Judge with no events.
func NewJudge() *Judge { return &Judge{start: never, end: -never, loadStart: never} }

// Check judges a history that is already in memory.
func Check(events []history.Event) *Report {
	j := NewJudge()
	j.facts.last = make([]fact, 0, min(len(events), chunkSize))
	for i := range events {
		j.Add(&events[i])
	}
	return j.Report()
}

// Add takes in one event. It does not keep e.
func (j *Judge) Add(e *history.Event) {
	if e.Kind == history.Run {
		if e.Header != nil {
			j.headers = append(j.headers, *e.Header)
		}
		return
	}
	if !wellFormed(e) {
		j.malformed = true
		return
	}
	j.kinds |= 1 << e.Kind
	if e.Kind != history.Doubt && e.Kind != history.Untested { // these are about no instant
		j.start, j.end = min(j.start, e.T), max(j.end, e.T)
	}
	switch {
	case e.Kind == history.Settled:
	case !e.Kind.HasID():
		j.others = append(j.others, *e)
	case j.facts.len() == math.MaxUint32:
		j.tooLarge = true
	default:
		j.addFact(e)
	}
}

func wellFormed(e *history.Event) bool {
	switch {
	case e.Kind == history.Local && e.Outcome != history.Committed && e.Outcome != history.RolledBack:
		return false
	case e.Kind.HasID():
		return e.ID != ""
	default:
		return e.Kind >= history.Run && e.Kind <= history.Doubt
	}
}

func (j *Judge) saw(k history.Kind) bool { return j.kinds>>k&1 != 0 }

func (j *Judge) addFact(e *history.Event) {
	f := fact{t: e.T, kind: e.Kind, topic: j.name(e.Topic)}
	switch e.Kind {
	case history.Invoke:
		f.who, f.flags = j.words.number(e.Plan), flagIf(e.Warmup, isWarmup)
		if !e.Warmup {
			j.loadStart = min(j.loadStart, e.T)
		}
	case history.Reply:
		f.flags = flagIf(e.Reason != "", isError)
	case history.Hit:
		f.who = j.words.number(e.Name)
	case history.Local:
		f.flags = flagIf(e.Outcome == history.Committed, saysCommit) | flagIf(e.Outcome == history.RolledBack, saysRollback)
		if e.Version != 0 && e.Topic != "" { // with no topic it is about the row, not a message
			j.attach(&f, detail{version: e.Version})
		}
	case history.Send, history.Deliver, history.Apply, history.Transition:
		j.describe(&f, e)
	default:
		j.describeHalf(&f, e)
	}
	id := j.ids.number(e.ID)
	if id > j.latest.len() {
		j.latest.add(0)
	}
	latest := j.latest.at(id - 1)
	f.prev = *latest
	*latest = j.facts.add(f) + 1
}

func (j *Judge) describeHalf(f *fact, e *history.Event) {
	if e.Half != "" {
		// A hash is only ever compared with those of the same message.
		f.who = max(1, uint32(xxhash.Sum64String(e.Half)))
	}
	f.flags = flagIf(e.Dropped, isDropped) | flagIf(e.Copy, isCopy)
	if e.Kind == history.End || e.Kind == history.Answer {
		f.flags |= flagIf(e.Decision == history.Commit, saysCommit) | flagIf(e.Decision == history.Rollback, saysRollback)
	}
	f.more = uint32(min(max(e.N, 0), math.MaxInt32))
	if e.Kind == history.Answer && e.Delay > 0 {
		j.attach(f, detail{count: uint64(f.more), micros: history.Time(e.Delay.Microseconds())})
	}
}

func (j *Judge) describe(f *fact, e *history.Event) {
	f.who = uint32(j.name(e.Consumer))<<16 | uint32(j.name(e.Source))
	f.more = uint32(e.Seq)
	d := j.detail(f)
	plain := d
	d.count, d.version = e.Seq, e.Version
	d.group, d.entity = j.word(e.Group), j.word(e.Entity)
	if e.Digest != "" {
		d.digest = max(1, xxhash.Sum64String(e.Digest))
	}
	switch e.Kind {
	case history.Send:
		d.producer = j.word(e.Producer)
		if e.HasDue {
			d.micros = min(e.Due, never-1)
		}
	case history.Transition:
		d.from, d.to = j.state(e.From), j.state(e.To)
	}
	if d != plain {
		j.attach(f, d)
	}
}

func (j *Judge) attach(f *fact, d detail) {
	f.more = j.details.add(d)
	f.flags |= hasDetail
}

func (j *Judge) name(text string) name {
	if text == "" {
		return 0
	}
	n := j.names.number(text)
	j.tooLarge = j.tooLarge || n > math.MaxUint16
	return name(n)
}

func (j *Judge) word(text string) word  { return word(j.words.number(text)) }
func (j *Judge) state(text string) name { return j.name(strings.ToLower(text)) }
func (j *Judge) text(n name) string     { return j.names.text(uint32(n)) }

func flagIf(set bool, f flags) flags {
	if set {
		return f
	}
	return 0
}
