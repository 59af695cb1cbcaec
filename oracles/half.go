package oracles

import (
	"cmp"
	"slices"

	"github.com/checkback/checkback/oracles/history"
)

// halves sums up what became of a message's halves.
type halves struct {
	count int
	// commit and rollback say whose word of that kind first reached the broker.
	commit, rollback speaker
	rollbackAt       history.Time
	conflict         bool
	discarded        bool
	unsure           bool // a decision could not be given to one half

	// The rest is about those that no decision reached.
	undecided int
	waiting   int // not discarded, either
	progress  progress
}

type speaker uint8

const (
	nobody speaker = iota
	byEnd
	byAnswer
)

// progress is how far the check-backs of a half got.
type progress uint8

const (
	unchecked progress = iota
	checked
	answeredUnknown
	answerDropped
)

// half is what the facts say about one half.
type half struct {
	stored    history.Time
	decided   history.Time
	checked   history.Time
	stores    int
	said      flags // every decision, whether or not it arrived
	progress  progress
	discarded bool // and not revived since
}

// refused reports whether the broker is known to have given up on every half.
func (h *halves) refused() bool { return h.count > 0 && h.commit == nobody && h.waiting == 0 }

func (h *halves) whyUndecided() string {
	why := [...]string{
		unchecked:       "no decision reached the broker, and no check-back reached the producer",
		checked:         "no decision reached the broker, and no check-back was answered",
		answeredUnknown: "every answer to a check-back was unknown",
		answerDropped:   "the producer's answer never reached the broker",
	}[h.progress]
	if h.waiting == 0 {
		return why + ", so the broker discarded the half"
	}
	return why
}

func (t *trial) judgeHalves(m *message) {
	facts, all := t.scratch.halves, &m.halves
	if len(facts) == 0 {
		return
	}
	for i := range facts {
		all.hear(&facts[i])
	}
	parts, sure := t.scratch.byHalf.split(facts, func(f *fact) uint64 { return uint64(f.who) })
	all.unsure = !sure
	// A delivery proves that a commit arrived, even if no event shows it.
	proved := all.commit == nobody && m.arrived != never
	for _, p := range parts {
		h := readHalf(p.facts)
		if proved && h.decided == never {
			h.decided, proved = m.arrived, false
		}
		all.add(&h)
		t.measureHalf(&h, p.facts)
		t.trackBacklog(&h, p.facts)
	}
	if all.conflict {
		t.broke(Conflict, m.topic, "the producer said both commit and rollback for one half")
	}
	if all.unsure {
		t.cannotTell(whichHalf)
	}
	if all.waiting > 0 {
		t.op.until = never
	}
}

func (h *halves) hear(f *fact) {
	h.discarded = h.discarded || f.kind == history.Discard
	if !f.decides() {
		return
	}
	who := byEnd
	if f.kind == history.Answer {
		who = byAnswer
	}
	if f.is(saysCommit) && h.commit == nobody {
		h.commit = who
	}
	if f.is(saysRollback) && h.rollback == nobody {
		h.rollback, h.rollbackAt = who, f.t
	}
}

func (h *halves) add(x *half) {
	h.count++
	if x.said == saysCommit|saysRollback {
		// Two stores without names may be two halves, each with its own decision.
		h.unsure = h.unsure || x.stores > 1
		h.conflict = h.conflict || x.stores <= 1
	}
	if x.decided == never {
		h.undecided++
		h.waiting += one(!x.discarded)
		h.progress = max(h.progress, x.progress)
	}
}

func readHalf(facts []fact) half {
	h := half{stored: never, decided: never, checked: never}
	for i := range facts {
		f := &facts[i]
		h.said |= f.flags & (saysCommit | saysRollback)
		if f.decides() {
			h.decided = min(h.decided, f.t)
		}
		switch f.kind {
		case history.Half:
			h.stored = min(h.stored, f.t)
			h.stores += one(f.who == 0)
		case history.Check:
			h.checked = min(h.checked, f.t)
			if !f.is(isDropped) {
				h.progress = max(h.progress, checked)
			}
		case history.Answer:
			h.progress = max(h.progress, answeredUnknown)
			if f.is(saysCommit | saysRollback) {
				h.progress = answerDropped
			}
		case history.Discard:
			h.discarded = true
		case history.Revive:
			h.discarded = false
		}
	}
	return h
}

func (t *trial) measureHalf(h *half, facts []fact) {
	s, counts, storm := &t.scratch, &t.report.Counts, &t.report.Storm
	s.checks, s.answers = s.checks[:0], s.answers[:0]
	checks := 0
	for i := range facts {
		switch f := facts[i]; {
		case f.kind == history.Check:
			checks++
			t.noteCheck(f.t, checks)
			if !f.is(isDropped) {
				s.checks = append(s.checks, f)
			}
		case f.kind == history.Answer && !f.is(isCopy):
			d := t.detail(&f)
			f.t, f.more = f.t-d.micros, uint32(d.count)
			s.answers = append(s.answers, f)
		case f.kind == history.Revive:
			counts.Revived++
		}
	}
	counts.Halves++
	counts.Answers += len(s.answers)
	if checks == 0 {
		return
	}
	counts.Checks += checks
	counts.RepeatedChecks += checks - 1
	storm.CheckedHalves++
	storm.MostChecks = max(storm.MostChecks, checks)

	t.measureAnswers(s.checks, s.answers)
	if h.stored != never {
		t.measure(firstCheckWait, h.stored, h.checked)
		if h.checked <= h.decided && h.decided != never {
			t.measure(resolution, h.stored, h.decided)
		}
	}
}

// lookBack is how many unanswered check-backs of one half an answer is tried against.
const lookBack = 1024

// measureAnswers pairs each answer with the latest unanswered check-back that
// has its number. Answers without one settle in the same way which check-backs
// were answered at all, and are then paired with those in order, as a queue would.
func (t *trial) measureAnswers(checks, answers []fact) {
	s := &t.scratch
	slices.SortStableFunc(answers, func(a, b fact) int { return cmp.Compare(a.t, b.t) })
	pending, answered, times := s.pending[:0], s.answered[:0], s.answerTimes[:0]
	next := 0
	for _, a := range answers {
		for next < len(checks) && (checks[next].t <= a.t || len(pending) == 0 && checks[next].t <= a.t+t.clockError) {
			pending, next = append(pending, next), next+1
		}
		for i := len(pending) - 1; i >= max(0, len(pending)-lookBack); i-- {
			switch c := &checks[pending[i]]; {
			case a.more == 0 || c.more == 0:
				answered, times = append(answered, pending[i]), append(times, a.t)
			case a.more == c.more:
				t.measureAnswer(c.t, a.t)
			default:
				continue
			}
			pending = slices.Delete(pending, i, i+1)
			break
		}
	}
	slices.Sort(answered)
	for i, c := range answered {
		t.measureAnswer(checks[c].t, times[i])
	}
	for _, c := range pending {
		t.measureNoAnswer(checks[c].t)
	}
	for _, c := range checks[next:] {
		t.measureNoAnswer(c.t)
	}
	s.pending, s.answered, s.answerTimes = pending, answered, times
}
