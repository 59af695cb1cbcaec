package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// Half is one half message, with all the copies that the broker makes of it.
type Half struct {
	message *message
	key     string
	sent    history.Time
	stored  bool
	decided bool // or discarded

	// Its newest copy in the half queue.
	broker      string
	queueOffset int64
	// The copies that the broker has made since the ledger's progress was quietAt.
	quietAt     uint64
	quietCopies int
}

// ID is the operation that the half belongs to.
func (h *Half) ID() string { return h.message.op.id }

// identify finds the declared message that m is, if any.
func (l *Ledger) identify(topic string, m *remoting.Message) *message {
	for i := range l.Messages {
		if op := l.find(l.idIn(i, topic, m)); op != nil {
			return op.message(i, l.Messages[i].Version.In(m))
		}
	}
	return nil
}

// idIn returns what a declared message's selector finds in m. Of several keys
// that the service made, only the first is the id: another, such as a
// customer's number, could equal some other order's.
func (l *Ledger) idIn(spec int, topic string, m *remoting.Message) string {
	value := l.Messages[spec].Identify(topic, m)
	if l.Captured {
		value, _, _ = strings.Cut(value, " ")
	}
	return value
}

// Sending notes a message on its way to a broker. If it belongs to the run,
// id names its operation, and stored must be called once the broker has it.
func (l *Ledger) Sending(broker string, m *remoting.Message) (id string, stored func(logOffset int64)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trace.Sent(m)
	for i := 0; l.Captured && i < len(l.Messages); i++ {
		l.adopt(l.idIn(i, m.Topic, m))
	}
	msg := l.identify(m.Topic, m)
	if msg == nil {
		l.doubtGuestSend(m)
		return "", nil
	}
	msg.tapped = true
	if !m.IsHalf() {
		e := l.describe(msg, m, history.Send)
		if l.Messages[msg.spec].Kind == scenario.Delayed {
			e.Due, e.HasDue = l.schedule(msg, m)
		}
		return msg.op.id, func(int64) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if e.HasDue {
				e.Due = history.At(msg.due) // an earlier attempt may be stored, although no reply said so
			}
			msg.sent = true
			l.progress++
			l.recordOn(msg, e)
		}
	}
	l.producers[m.Properties.Get(remoting.PropProducerGroup)] = true
	h := l.half(msg, m)
	return msg.op.id, func(logOffset int64) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.learn(h, Copy{broker, logOffset}, history.At(time.Now()))
	}
}

// describe makes an event that has an ordered message's place.
func (l *Ledger) describe(msg *message, m *remoting.Message, kind history.Kind) history.Event {
	e := history.Event{Kind: kind}
	if spec := &l.Messages[msg.spec]; msg.version > 0 {
		e.Group, e.Digest = spec.GroupKey.In(m), spec.Digest.In(m)
		l.ungrouped = l.ungrouped || (spec.GroupKey != nil && e.Group == "")
	}
	return e
}

// half returns the half of msg that m is a copy of.
func (l *Ledger) half(msg *message, m *remoting.Message) *Half {
	key := m.HalfKey()
	// A client's unique keys do repeat, so they count only within an operation.
	scoped := msg.op.id + l.topics[msg.spec] + key
	h := l.halves[scoped]
	if h == nil {
		h = &Half{message: msg, key: scoped[len(scoped)-len(key):], sent: history.At(time.Now()), queueOffset: -1}
		l.halves[scoped] = h
	}
	return h
}

// learn notes a stored copy of a half. The first is proof that the half was stored.
func (l *Ledger) learn(h *Half, c Copy, at history.Time) {
	l.copies[c] = h
	if !h.stored {
		h.stored = true
		h.message.halves++
		l.counts.Undecided++
		l.progress++
		l.recordOn(h.message, history.Event{T: at, Kind: history.Half, Half: h.key})
	}
}

// copied returns the half that a stored message is a copy of, or nil.
func (l *Ledger) copied(broker string, m *remoting.Message) *Half {
	msg := l.identify(realTopic(m), m)
	if msg == nil {
		return nil
	}
	h := l.half(msg, m)
	l.learn(h, Copy{broker, m.LogOffset}, h.sent)
	return h
}

// realTopic is the topic that a copy of a half is meant for.
func realTopic(m *remoting.Message) string {
	return cmp.Or(m.Properties.Get(remoting.PropRealTopic), m.Topic)
}

// Checked returns the half that a check-back is about, or nil if it is not the run's.
func (l *Ledger) Checked(broker string, m *remoting.Message) *Half {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.copied(broker, m); h != nil || !l.Sharded {
		return h
	}
	return l.guest(broker, m)
}

// HalfAt returns the half that an end request is about, or nil.
func (l *Ledger) HalfAt(c Copy) *Half {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.copies[c]
}

// RecordOn records a check, an end or an answer.
func (l *Ledger) RecordOn(h *Half, e history.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recordOnHalf(h, e)
}

func (l *Ledger) recordOnHalf(h *Half, e history.Event) {
	switch {
	case e.Kind == history.Check:
		l.counts.Checks++
	case e.Kind == history.Revive:
		l.setDecided(h, false)
	case e.Kind == history.Discard, e.Decision != history.Unknown && !e.Dropped:
		l.setDecided(h, true)
	}
	e.Half = h.key
	l.recordOn(h.message, e)
}

func (l *Ledger) setDecided(h *Half, decided bool) {
	l.progress++
	switch {
	case decided && !h.decided:
		l.counts.Undecided--
	case !decided && h.decided:
		l.counts.Undecided++
	}
	h.decided = decided
}

// Queued notes a copy that the observer read from a broker's half queue. Even
// halves whose reply or check-backs never passed the tap show up there.
func (l *Ledger) Queued(broker string, m *remoting.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.copied(broker, m)
	if h == nil {
		return
	}
	h.broker, h.queueOffset = broker, m.QueueOffset
	if h.quietAt != l.progress {
		h.quietAt, h.quietCopies = l.progress, 0
	}
	h.quietCopies++
}

// Discarded notes a half that the observer read from the discard topic, and
// returns it, or nil if it is not the run's.
func (l *Ledger) Discarded(broker string, m *remoting.Message) *Half {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.copied(broker, m)
	if h != nil {
		l.recordOnHalf(h, history.Event{Kind: history.Discard})
	}
	return h
}

// Delivered notes a message that the observer read from a declared topic, and
// reports whether it is the run's.
func (l *Ledger) Delivered(broker string, m *remoting.Message) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	msg := l.identify(m.Topic, m)
	if msg == nil {
		return false
	}
	l.progress++
	l.recordOn(msg, l.describe(msg, m, history.Deliver))
	if msg.delivered {
		return true
	}
	msg.delivered, msg.stored = true, Copy{broker, m.LogOffset}
	if l.Messages[msg.spec].Kind != scenario.Delayed {
		l.counts.Delivered++
	}
	for consumer := range msg.applied {
		l.consumed(msg, consumer)
	}
	return true
}

// Retries reports whether m is a consumer's retry of a message of the run.
func (l *Ledger) Retries(m *remoting.Message) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.identify(m.Properties.Get(remoting.PropRetryTopic), m) != nil
}

func (l *Ledger) consumed(msg *message, consumer int) {
	if c := l.Messages[msg.spec].Consumers[consumer]; l.Consumed != nil && msg.delivered && (c.Optional || msg.applied[consumer]) {
		l.Consumed(msg.op.id, c.Group, msg.stored)
	}
}

// Pulling returns a function to call with each message on its way to a consumer
// group, or nil unless the topic is ordered: only there does its arrival matter.
// With no message declared, all are traced.
func (l *Ledger) Pulling(group, topic string) func(*remoting.Message) {
	l.mu.Lock()
	if !slices.Contains(l.pullers[topic], group) {
		l.pullers[strings.Clone(topic)] = append(l.pullers[topic], strings.Clone(group))
	}
	l.mu.Unlock()
	watched := func(spec scenario.Message) bool {
		return spec.Kind == scenario.Ordered && spec.Topic == topic &&
			slices.ContainsFunc(spec.Consumers, func(c scenario.Consumer) bool { return c.Group == group })
	}
	if len(l.Messages) > 0 && !slices.ContainsFunc(l.Messages, watched) {
		return nil
	}
	return func(m *remoting.Message) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.trace.Pulled(group, m)
		if msg := l.identify(topic, m); msg != nil {
			e := l.describe(msg, m, history.Deliver)
			e.Consumer = group
			l.recordOn(msg, e)
		}
	}
}

// ProducerGroups lists the groups that have sent a half.
func (l *Ledger) ProducerGroups() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.producers))
}
