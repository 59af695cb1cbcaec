package oracles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/checkback/checkback/oracles/history"
)

// message is what the facts say about one (topic, id). A time is never if the
// thing did not happen, and otherwise when it first did.
type message struct {
	topic      name
	committed  history.Time
	rolledBack bool
	sent       bool
	sentAt     history.Time
	due        history.Time
	delivered  history.Time
	// arrived is like delivered, but an apply proves it too.
	arrived   history.Time
	receivers []receiver
	halves    halves
	position  position
}

// receiver is what one consumer did with one message. Name 0 stands for the
// events that name no consumer.
type receiver struct {
	name                name
	deliveries, applies int
	delivered           history.Time
	applied             stamp
}

func (m *message) receiver(n name) *receiver {
	for i := range m.receivers {
		if m.receivers[i].name == n {
			return &m.receivers[i]
		}
	}
	m.receivers = append(m.receivers, receiver{name: n, delivered: never})
	return &m.receivers[len(m.receivers)-1]
}

func (m *message) appliedBy(n name) bool {
	return slices.ContainsFunc(m.receivers, func(r receiver) bool { return r.name == n && r.applies > 0 })
}

// promised reports whether the message has to arrive.
func (m *message) promised() bool { return m.committed != never || m.sent && !m.rolledBack }

func (t *trial) judgeMessage(topic name, facts []fact) {
	m := message{topic: topic, committed: never, sentAt: never, due: never, delivered: never, arrived: never, receivers: t.scratch.receivers[:0]}
	t.readMessage(&m, facts)
	t.scratch.receivers = m.receivers
	t.judgeHalves(&m)
	t.placeInOrder(&m, facts)

	t.checkOutcome(&m)
	t.checkEarly(&m)
	t.checkDoubleApply(&m)
	if lost := t.checkLost(&m); !lost {
		t.checkStuck(&m)
	}
	t.measureMessage(&m)
	t.countMessage(&m)
}

func (t *trial) readMessage(m *message, facts []fact) {
	t.scratch.halves = slices.Grow(t.scratch.halves[:0], len(facts))
	immediate := false
	for i := range facts {
		switch f := &facts[i]; f.kind {
		case history.Local:
			if f.is(saysCommit) {
				m.committed = min(m.committed, f.t)
			} else {
				m.rolledBack = true
			}
		case history.Send:
			due := t.detail(f).micros
			m.sent, m.sentAt = true, min(m.sentAt, f.t)
			m.due, immediate = min(m.due, due), immediate || due == never
		case history.Deliver:
			r := m.receiver(f.consumer())
			r.deliveries++
			r.delivered, m.delivered, m.arrived = min(r.delivered, f.t), min(m.delivered, f.t), min(m.arrived, f.t)
		case history.Apply:
			who := f.consumer()
			if declared := t.consumersOf(m.topic); who == 0 && len(declared) == 1 {
				who = declared[0]
			}
			r := m.receiver(who)
			if r.applies++; r.applies == 1 {
				r.applied = t.stamp(f)
			}
			m.arrived = min(m.arrived, f.t)
		default:
			t.scratch.halves = append(t.scratch.halves, *f)
		}
	}
	// A delivery may belong to any of the sends, so the earliest due time holds.
	if immediate {
		m.due = never
	}
	t.op.due = min(t.op.due, m.due)
	t.op.burst = m.due != never && !t.op.invoked && string(t.names.bytes(uint32(m.topic))) == history.BurstTopic
	t.op.timerFired = t.op.timerFired || m.due != never && m.arrived != never
}

// checkOutcome holds what reached consumers against what the database did.
func (t *trial) checkOutcome(m *message) {
	arrived := m.arrived != never
	switch {
	case m.committed != never:
		if arrived && m.arrived+t.clockError < m.committed {
			t.broke(Dirty, m.topic, m.whyVisible("before the transaction committed"))
		}
	case m.rolledBack && arrived && t.pastDoubt(m.arrived):
		t.broke(Phantom, m.topic, m.whyVisible("although the transaction rolled back"))
	case m.rolledBack:
		if !t.settled && (arrived || m.sent || m.halves.commit != nobody) {
			t.cannotTell(stillOpen)
		}
	case m.halves.count > 0 && (arrived || m.halves.commit != nobody):
		t.cannotTell(noLocal)
	case m.halves.count > 0 && !t.settled:
		t.cannotTell(stillOpen)
	}
}

func (m *message) whyVisible(when string) string {
	switch {
	case m.halves.commit == byAnswer:
		return "a check-back was answered with commit " + when
	case m.halves.commit == byEnd:
		return "the producer told the broker to commit " + when
	case m.sent:
		return "a plain message was sent " + when
	default:
		return "the message was delivered " + when
	}
}

func (t *trial) checkEarly(m *message) {
	if m.due != never && m.arrived != never && m.arrived+t.clockError < m.due {
		t.broke(Early, m.topic, "the message was delivered before its due time")
	}
}

func (t *trial) checkDoubleApply(m *message) {
	var culprit *receiver
	for i := range m.receivers {
		switch r := &m.receivers[i]; {
		case r.applies < 2:
		case r.name == 0 && r.applies <= len(t.consumersOf(m.topic)):
			t.cannotTell(whichConsumer)
		case culprit == nil || t.compareNames(r.name, culprit.name) < 0:
			culprit = r
		}
	}
	if culprit != nil {
		t.broke(DoubleApply, m.topic, t.consumerName(culprit.name)+" applied the message again: it does not deduplicate")
	}
}

func (t *trial) consumerName(n name) string {
	if n == 0 {
		return "the consumer"
	}
	return "consumer " + t.text(n)
}

// checkLost reports whether the message is lost, or would be once settled.
func (t *trial) checkLost(m *message) bool {
	switch {
	case !m.promised():
		return false
	case m.arrived != never:
		return t.checkApplied(m)
	case m.due != never && m.due > t.end:
		t.cannotTell(notYetDue)
	case t.settled && m.halves.refused() && !t.op.unsure:
		// This does not rest on absence alone, so a doubt does not withhold it.
		t.broke(Lost, m.topic, m.whyLost())
	default:
		t.overdue(Lost, m.topic, m.whyLost())
	}
	if m.sent || m.halves.commit != nobody {
		t.op.until = never // the broker had it all along
	}
	return true
}

func (t *trial) checkApplied(m *message) (lost bool) {
	consumers := t.consumersOf(m.topic)
	for _, c := range consumers {
		if m.appliedBy(c) || t.skipped(m.topic, m.position, c).t != never {
			continue
		}
		if m.appliedBy(0) {
			if len(consumers) > 1 {
				t.cannotTell(whichConsumer)
			}
			return false
		}
		if other := t.spelledAlike(m, c); other != 0 {
			t.cannotTell(fmt.Sprintf("the header declares consumer %q, and applies name %q; spell them alike", t.text(c), t.text(other)))
			return false
		}
		t.op.until = never
		t.overdue(Lost, m.topic, "the message was delivered, but "+t.consumerName(c)+" never applied it")
		return true
	}
	return false
}

// spelledAlike returns an undeclared consumer that applied m and whose name
// differs from a declared one's only in case or spaces, or 0.
func (t *trial) spelledAlike(m *message, declared name) (found name) {
	for _, r := range m.receivers {
		if r.applies > 0 && !slices.Contains(t.consumersOf(m.topic), r.name) && (found == 0 || t.compareNames(r.name, found) < 0) &&
			strings.EqualFold(strings.TrimSpace(t.text(r.name)), strings.TrimSpace(t.text(declared))) {
			found = r.name
		}
	}
	return found
}

func (m *message) whyLost() string {
	switch h := &m.halves; {
	case h.commit != nobody:
		return "the broker got the commit, but never delivered the message"
	case h.rollback == byAnswer && h.rollbackAt < m.committed:
		return "a check-back was answered with rollback while the transaction could still commit, and it did"
	case h.rollback == byAnswer:
		return "a check-back was answered with rollback although the transaction had committed"
	case h.rollback == byEnd:
		return "the producer told the broker to roll back although the transaction committed"
	case h.count > 0:
		return h.whyUndecided()
	case m.sent:
		return "the broker acknowledged the message, but never delivered it"
	default:
		return "the transaction committed, but no message reached the broker"
	}
}

func (t *trial) checkStuck(m *message) {
	if m.halves.undecided > 0 && !m.halves.unsure {
		t.overdue(Stuck, m.topic, m.halves.whyUndecided())
	}
}

func (t *trial) measureMessage(m *message) {
	switch {
	case m.delivered == never:
	case m.due != never:
		t.measure(timerLateness, m.due, m.delivered)
	case m.committed != never && !t.op.laterVersion:
		t.measure(visibility, m.committed, m.delivered)
	}
	for _, r := range m.receivers {
		if m.due != never && r.applies > 0 {
			t.op.timerEffect = min(t.op.timerEffect, r.applied.t)
		}
	}
	if !m.position.ordered() {
		return
	}
	for _, r := range m.receivers {
		if r.applies > 0 && m.delivered != never && len(t.outages) > 0 {
			t.waits = append(t.waits, Span{m.delivered, r.applied.t})
		}
		reached := r.delivered
		if reached == never {
			reached = m.delivered
		}
		if r.applies > 0 && reached != never {
			t.measure(gapWait, reached, r.applied.t)
		}
	}
}
