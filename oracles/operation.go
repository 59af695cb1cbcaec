package oracles

import (
	"slices"

	"github.com/checkback/checkback/oracles/history"
)

// operation is what is being learnt about one id.
type operation struct {
	id      uint32
	planned word
	hits    []word
	warmup  bool
	invoked bool
	replied bool
	// It was open from its first event until its last, or for ever.
	from, until history.Time

	fate       fate
	due        history.Time // of its earliest timer
	timerFired bool
	// timerEffect is when the order was closed, or else when its timer was applied.
	timerEffect history.Time
	// laterVersion is set while a version is judged whose local outcome is the first one's.
	laterVersion bool
	burst        bool // it is one of the harness's own timers
	// unsure is set if some event could not be given to one message.
	unsure bool

	broken  []breach
	reasons []string
}

// breach is a violation whose plan is not known yet.
type breach struct {
	invariant Invariant
	topic     name
	cause     string
}

// scratch holds buffers that every operation reuses.
type scratch struct {
	all, messages, transitions, invokes []fact
	halves, checks, answers             []fact
	byTopic, byVersion, byHalf          splitter
	receivers                           []receiver
	pending, answered                   []int
	answerTimes                         []history.Time
}

func (t *trial) broke(inv Invariant, topic name, cause string) {
	t.op.broken = append(t.op.broken, breach{inv, topic, cause})
}

// cannotTell records a reason for Inconclusive, once for the operation.
func (t *trial) cannotTell(reason string) {
	if !slices.Contains(t.op.reasons, reason) {
		t.op.reasons = append(t.op.reasons, reason)
		t.lackFor(reason, t.ids.bytes(t.op.id))
	}
}

// overdue is for something that has not happened. That breaks the invariant
// only if all evidence is in.
func (t *trial) overdue(inv Invariant, topic name, cause string) {
	switch {
	case t.op.unsure:
	case t.settled && !t.doubted:
		t.broke(inv, topic, cause)
	default:
		t.cannotTell(t.openReason())
	}
}

// gather returns an id's facts in order of time, without repeats.
func (t *trial) gather(id uint32) []fact {
	facts := t.scratch.all[:0]
	for i := *t.latest.at(id - 1); i != 0; i = facts[len(facts)-1].prev {
		facts = append(facts, *t.facts.at(i - 1))
	}
	t.scratch.all = facts
	slices.Reverse(facts)
	for i := 1; i < len(facts); i++ {
		if t.compare(&facts[i-1], &facts[i]) >= 0 {
			slices.SortFunc(facts, func(a, b fact) int { return t.compare(&a, &b) })
			return slices.CompactFunc(facts, func(a, b fact) bool { return t.compare(&a, &b) == 0 })
		}
	}
	return facts
}

func (t *trial) judgeOperation(id uint32) {
	op, s := &t.op, &t.scratch
	*op = operation{
		id: id, from: never, until: -never, fate: fate{at: never}, due: never, timerEffect: never,
		hits: op.hits[:0], broken: op.broken[:0], reasons: op.reasons[:0],
	}
	firstOrdered := len(t.orderings.messages)
	t.sortOut(t.gather(id))

	if len(s.messages) > 0 {
		t.judgeMessages(s.messages)
	}
	t.judgeTransitions(s.transitions)
	if op.due != never && op.timerEffect != never {
		t.measure(timerEffect, op.due, op.timerEffect)
	}
	if op.invoked && op.fate.outcome() == 0 && !t.settled {
		t.cannotTell(stillOpen)
	}
	t.countOperation()

	row := t.attribute()
	for _, b := range op.broken {
		t.record(row, id, t.ids.bytes(id), b)
	}
	for i := firstOrdered; i < len(t.orderings.messages); i++ {
		t.orderings.messages[i].row = row
	}
}

// sortOut reads the facts about the operation itself, and sets the rest aside.
func (t *trial) sortOut(facts []fact) {
	op, s := &t.op, &t.scratch
	s.messages, s.transitions, s.invokes = slices.Grow(s.messages[:0], len(facts)), s.transitions[:0], s.invokes[:0]
	for i := range facts {
		f := &facts[i]
		// A rollback is only known, and stamped, long after it happened.
		if f.kind != history.Local || f.is(saysCommit) {
			op.from, op.until = min(op.from, f.t), f.t
		}
		switch f.kind {
		case history.Invoke:
			if op.planned == 0 {
				op.planned = word(f.who)
			}
			op.invoked, op.warmup = true, op.warmup || f.is(isWarmup)
			s.invokes = append(s.invokes, *f)
		case history.Reply:
			op.replied = true
		case history.Hit:
			op.hits = append(op.hits, word(f.who))
		case history.Transition:
			s.transitions = append(s.transitions, *f)
		default:
			s.messages = append(s.messages, *f)
		}
	}
	t.measureReplies(facts)
}

// measureReplies pairs the n-th reply with the n-th invoke.
func (t *trial) measureReplies(facts []fact) {
	if !t.saw(history.Reply) {
		return
	}
	waiting, failed := t.scratch.invokes, false
	for i := range facts {
		f := &facts[i]
		if f.kind != history.Reply {
			continue
		}
		failed = failed || f.is(isError)
		if len(waiting) > 0 {
			t.measure(sendLatency, waiting[0].t, f.t)
			waiting = waiting[1:]
		}
	}
	t.unanswered(sendLatency, len(waiting))
	t.report.Counts.Errors += one(failed)
}

// judgeMessages tells an id's messages apart by topic. People also give every
// version of an entity the same id, so it goes on to do so by version.
func (t *trial) judgeMessages(facts []fact) {
	s := &t.scratch
	topics, sure := s.byTopic.split(facts, func(f *fact) uint64 { return uint64(f.topic) })
	// Whether anything is unsure must be known before any message is judged.
	for i := 1; i < len(topics) && sure; i++ {
		_, sure = s.byVersion.split(topics[i].facts, t.versionOf)
	}
	for _, topic := range topics {
		versions, placed := s.byVersion.split(topic.facts, t.versionOf)
		t.op.unsure = t.op.unsure || !sure || !placed
		for i, version := range versions {
			t.op.laterVersion = i > 0
			t.judgeMessage(name(topic.key), version.facts)
		}
	}
	if t.op.unsure {
		t.cannotTell(whichMessage)
	}
}

func (t *trial) versionOf(f *fact) uint64 {
	if !f.is(hasDetail) {
		return 0
	}
	return t.details.at(f.more).version
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
