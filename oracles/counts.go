package oracles

import (
	"cmp"
	"time"

	"github.com/checkback/checkback/oracles/history"
)

// fate is how far a message got, or all the messages of an operation.
type fate struct {
	committed, rolledBack, sent bool
	undelivered, discarded      bool
	travelled                   bool         // the broker or a consumer saw it
	at                          history.Time // of its first commit or send
}

// outcome is 0 if nothing is known. The database outranks an acknowledgement.
func (f *fate) outcome() history.Outcome {
	switch {
	case f.committed, f.sent && !f.rolledBack:
		return history.Committed
	case f.rolledBack:
		return history.RolledBack
	default:
		return 0
	}
}

func (f *fate) merge(g fate) {
	*f = fate{
		f.committed || g.committed, f.rolledBack || g.rolledBack, f.sent || g.sent,
		f.undelivered || g.undelivered, f.discarded || g.discarded, f.travelled || g.travelled, min(f.at, g.at),
	}
}

func (s *Totals) add(f *fate) {
	s.Requested++
	s.Discarded += one(f.discarded)
	switch f.outcome() {
	case history.Committed:
		s.Committed++
		s.Undelivered += one(f.undelivered)
		s.Delivered += one(!f.undelivered)
	case history.RolledBack:
		s.RolledBack++
	default:
		s.NoOutcome++
	}
}

// tally holds the counts that are not yet in the form of the report.
type tally struct {
	topics  []Totals // by name
	applied []int    // by name
	// evidence is set once something after the warm-up has put a promise to the test.
	evidence  bool
	delivered int

	// Operations after the warm-up.
	first, last history.Time
	load        Totals
}

// cell returns the element for a name, and makes room for it if need be.
func cell[T any](list *[]T, n name) *T {
	if short := int(n) + 1 - len(*list); short > 0 {
		*list = append(*list, make([]T, short)...)
	}
	return &(*list)[n]
}

func (t *trial) countMessage(m *message) {
	arrived := m.arrived != never
	f := fate{
		committed: m.committed != never, rolledBack: m.rolledBack, sent: m.sent,
		undelivered: m.promised() && !arrived, discarded: m.halves.discarded,
		travelled: arrived || m.sent || m.halves.count > 0, at: min(m.committed, m.sentAt),
	}
	t.op.fate.merge(f)
	if m.topic != 0 {
		cell(&t.tally.topics, m.topic).add(&f)
	}
	duplicates := 0
	for _, r := range m.receivers {
		duplicates = max(duplicates, r.deliveries-1)
		if r.applies > 0 {
			*cell(&t.tally.applied, r.name)++
		}
	}
	counts, storm := &t.report.Counts, &t.report.Storm
	counts.Messages++
	counts.Delayed += one(m.due != never)
	counts.Ordered += one(m.position.ordered())
	counts.Duplicates += duplicates
	counts.UnacknowledgedArrived += one(arrived && !m.sent && m.halves.count == 0)
	counts.DeliveredAndDiscarded += one(arrived && f.discarded)
	storm.MostDuplicates = max(storm.MostDuplicates, duplicates)
	t.tally.delivered += one(arrived)
}

func (t *trial) countOperation() {
	op, s := &t.op, &t.tally
	if op.burst {
		return
	}
	t.report.Counts.add(&op.fate)
	t.noteOperation()
	if op.warmup {
		t.report.Counts.Warmup++
		return
	}
	// A request that was answered and left no trace tests nothing.
	f := op.fate
	s.evidence = s.evidence || f.travelled || f.committed || f.rolledBack && !op.replied || len(t.scratch.transitions) > 0
	if op.from != never {
		s.first, s.last = min(s.first, op.from), max(s.last, op.from)
	}
	if f.at != never {
		s.last = max(s.last, f.at)
		if planned := t.plannedLoad(); planned > 0 && f.at.Sub(t.loadStart) > planned {
			f = fate{} // the service did not achieve this while the load lasted
		}
	}
	s.load.add(&f)
}

// plannedLoad is how long the load was meant to last, or 0 if that is not known.
func (t *trial) plannedLoad() time.Duration {
	if t.loadStart == never {
		return 0
	}
	return min(time.Duration(t.header.DurationMS)*time.Millisecond, t.end.Sub(t.loadStart))
}

func (t *trial) reportCounts() {
	r, s := t.report, &t.tally
	r.Counts.Applied = map[string]int{}
	for _, consumer := range t.header.Consumers {
		r.Counts.Applied[consumer] = 0
	}
	for _, consumers := range t.header.TopicConsumers {
		for _, consumer := range consumers {
			r.Counts.Applied[consumer] = 0
		}
	}
	for consumer, n := range s.applied {
		if n > 0 {
			r.Counts.Applied[cmp.Or(t.text(name(consumer)), "(unnamed)")] += n
		}
	}
	for topic, totals := range s.topics {
		if totals.Requested > 0 {
			put(&r.Counts.Topics, t.text(name(topic)), totals)
		}
	}
	for e, n := range t.machine.changes {
		put(&r.Counts.Transitions, t.text(e.from)+">"+t.text(e.to), n)
	}
	r.Storm.ChecksPerHalf = ratio(r.Counts.Checks, float64(r.Storm.CheckedHalves))
	r.Storm.DuplicatesPerMessage = ratio(r.Counts.Duplicates, float64(s.delivered))

	load := t.plannedLoad()
	if load <= 0 && s.first < s.last {
		load = s.last.Sub(s.first)
	}
	seconds := max(load.Seconds(), 0)
	r.Rates = Rates{seconds, ratio(s.load.Requested, seconds), ratio(s.load.Committed, seconds), ratio(s.load.Delivered, seconds)}
	r.Throughput = r.Rates.Committed
}

func ratio(n int, per float64) float64 {
	if per <= 0 {
		return 0
	}
	return float64(n) / per
}

func millis(d history.Time) float64 { return float64(d) / 1000 }
