package oracles

import (
	"cmp"
	"iter"
	"slices"

	"github.com/checkback/checkback/oracles/history"
)

// orderings collects what must be judged across ids: the order of each entity.
type orderings struct {
	messages []ordered
	applies  []receiver
	skips    map[skip]stamp
}

// position is a message's place in an order. Whichever of its events gives a
// field gives it for all.
type position struct {
	entity, group word
	version       uint64
}

func (p position) ordered() bool { return p.entity != 0 }

// ordered is one message that has a position.
type ordered struct {
	position
	topic    name
	id       uint32
	row      uint32 // of its plan
	producer word
	sent     stamp
	digest   uint64
	// Its consumers' first applies are orderings.applies[from:to].
	from, to uint32

	twoDigests, twoGroups, twoProducers bool
	unsure                              bool
}

// skip is a version given up. A topic or consumer of 0 stands for all.
type skip struct {
	position
	topic, consumer name
}

func (t *trial) addSkip(e *history.Event) {
	key := skip{position{entity: t.word(e.Entity), version: e.Version}, t.name(e.Topic), t.name(e.Consumer)}
	if key.entity == 0 {
		key.group = t.word(e.Group)
	}
	at := stamp{e.T, e.Seq, t.name(e.Source)}
	if first, ok := t.orderings.skips[key]; ok {
		at = t.earlier(first, at)
	}
	put(&t.orderings.skips, key, at)
	t.report.Counts.Skipped = len(t.orderings.skips)
}

func (t *trial) earlier(a, b stamp) stamp {
	if t.compareStamps(b, a) < 0 {
		return b
	}
	return a
}

// skipped returns when a consumer gave a position up, or never.
func (t *trial) skipped(topic name, p position, consumer name) stamp {
	first := stamp{t: never}
	if len(t.orderings.skips) == 0 || p.version == 0 {
		return first
	}
	for _, where := range [...]position{{entity: p.entity, version: p.version}, {group: cmp.Or(p.group, p.entity), version: p.version}} {
		for _, key := range [...]skip{{where, topic, consumer}, {where, topic, 0}, {where, 0, consumer}, {where, 0, 0}} {
			if at, ok := t.orderings.skips[key]; ok {
				first = t.earlier(first, at)
			}
		}
	}
	return first
}

// placeInOrder finds the message's position, and keeps it for judgeOrderings.
func (t *trial) placeInOrder(m *message, facts []fact) {
	if t.details.len() == 0 {
		return
	}
	o := ordered{topic: m.topic, id: t.op.id, sent: stamp{t: never}, unsure: t.op.unsure}
	for i := range facts {
		f := &facts[i]
		if f.kind == history.Send && o.sent.t == never {
			o.sent = t.stamp(f)
		}
		if !f.is(hasDetail) || f.aboutHalf() || f.kind == history.Local {
			continue
		}
		d := t.details.at(f.more)
		o.entity, o.version = cmp.Or(o.entity, d.entity), cmp.Or(o.version, d.version)
		o.twoDigests = differs(&o.digest, d.digest) || o.twoDigests
		o.twoGroups = differs(&o.group, d.group) || o.twoGroups
		o.twoProducers = differs(&o.producer, d.producer) || o.twoProducers
	}
	if o.entity = cmp.Or(o.entity, o.group); o.entity == 0 && o.version != 0 {
		o.entity = t.word(t.ids.text(t.op.id)) // versions of one business key
	}
	if m.position = o.position; !o.ordered() {
		return
	}
	all := &t.orderings
	o.from = uint32(len(all.applies))
	for _, r := range m.receivers {
		if r.applies > 0 {
			all.applies = append(all.applies, r)
		}
	}
	o.to = uint32(len(all.applies))
	all.messages = append(all.messages, o)
}

// differs keeps the first value that is not zero, and reports another.
func differs[T comparable](first *T, v T) bool {
	var zero T
	*first = cmp.Or(*first, v)
	return v != zero && v != *first
}

// runs yields the stretches of messages that are alike.
func runs(messages []ordered, alike func(a, b *ordered) bool) iter.Seq[[]ordered] {
	return func(yield func([]ordered) bool) {
		for len(messages) > 0 {
			n := 1
			for n < len(messages) && alike(&messages[0], &messages[n]) {
				n++
			}
			if !yield(messages[:n]) {
				return
			}
			messages = messages[n:]
		}
	}
}

func (t *trial) judgeOrderings() {
	messages := t.orderings.messages
	slices.SortFunc(messages, func(a, b ordered) int {
		if c := cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.entity, b.entity), cmp.Compare(a.version, b.version)); c != 0 {
			return c
		}
		return cmp.Or(t.compareStamps(a.sent, b.sent), slices.Compare(t.ids.bytes(a.id), t.ids.bytes(b.id)))
	})
	for entity := range runs(messages, func(a, b *ordered) bool { return a.topic == b.topic && a.entity == b.entity }) {
		t.checkDigests(entity)
		t.judgeEntity(entity)
	}
}

func sameVersion(a, b *ordered) bool { return a.version == b.version && a.version != 0 }

func (t *trial) checkDigests(entity []ordered) {
	for version := range runs(entity, sameVersion) {
		var digest uint64
		for _, m := range version {
			if m.version != 0 && (differs(&digest, m.digest) || m.twoDigests) {
				t.record(m.row, m.id, t.words.bytes(uint32(m.entity)), breach{VersionClash, m.topic, "two different contents were given the same version: the entity has two writers"})
				break
			}
		}
	}
}

// judgeEntity checks the premises of order, and then as much of the order as
// they leave. The messages are sorted by version, then by when they were sent.
func (t *trial) judgeEntity(messages []ordered) {
	var group, producer word
	var regrouped, shared bool
	for _, m := range messages {
		regrouped = differs(&group, m.group) || m.twoGroups || regrouped
		shared = differs(&producer, m.producer) || m.twoProducers || shared
	}
	entity := t.words.bytes(uint32(messages[0].entity))
	switch versioned := slices.IndexFunc(messages, func(m ordered) bool { return m.version != 0 }); {
	case versioned > 0:
		t.lackFor(someVersions, entity)
		messages = messages[versioned:]
	case versioned < 0 && shared:
		t.lackFor(twoProducers, entity)
		return
	}
	if regrouped {
		t.lackFor(changedGroup, entity)
		slices.SortStableFunc(messages, func(a, b ordered) int { return cmp.Compare(a.group, b.group) })
	}
	for stream := range runs(messages, func(a, b *ordered) bool { return !regrouped || a.group == b.group }) {
		t.checkOrder(stream)
	}
}

// checkOrder reports each message that some consumer applied too soon.
func (t *trial) checkOrder(stream []ordered) {
	var consumers []name
	for _, m := range stream {
		for _, r := range t.orderings.applies[m.from:m.to] {
			if !slices.Contains(consumers, r.name) {
				consumers = append(consumers, r.name)
			}
		}
	}
	if len(consumers) > 1 && slices.Contains(consumers, 0) {
		t.lackFor(unnamedApply, t.words.bytes(uint32(stream[0].entity)))
		return
	}
	slices.SortFunc(consumers, t.compareNames)
	var reported map[*ordered]bool
	for _, consumer := range consumers {
		for m, cause := range t.overtakers(stream, consumer) {
			if !reported[m] {
				put(&reported, m, true)
				t.record(m.row, m.id, t.words.bytes(uint32(m.entity)), breach{OutOfOrder, m.topic, t.consumerName(consumer) + cause})
			}
		}
	}
}

// overtakers yields the messages that a consumer applied while one before them
// was neither applied nor skipped. Without versions, "before" is the order in
// which their one producer sent them.
func (t *trial) overtakers(stream []ordered, consumer name) iter.Seq2[*ordered, string] {
	return func(yield func(*ordered, string) bool) {
		// Of the messages surely before this one: when the last was cleared, and
		// whether one never was.
		last, hole := stamp{t: -never}, false
		var waiting []rung
		for version := range runs(stream, sameVersion) {
			r := t.rung(version, consumer)
			if r.version == 0 && r.sent.t == never {
				continue
			}
			for len(waiting) > 0 && (r.version != 0 || waiting[0].sent.surelyBefore(r.sent, t.clockError)) {
				if w := waiting[0]; w.cleared.t == never {
					hole = hole || !w.unsure
				} else if t.compareStamps(w.cleared, last) > 0 {
					last = w.cleared
				}
				waiting = waiting[1:]
			}
			waiting = append(waiting, r)
			if cause := t.whyOvertook(r.applied, last, hole); cause != "" && !yield(r.ordered, cause) {
				return
			}
		}
	}
}

func (t *trial) whyOvertook(applied, last stamp, hole bool) string {
	switch {
	case applied.t == never:
	case applied.surelyBefore(last, t.clockError):
		return " applied a later message of the entity first, and an earlier one afterwards"
	case !hole:
	case !t.doubted && t.pastDoubt(applied.t):
		return " applied a later message of the entity, but neither applied nor skipped an earlier one"
	default:
		t.lack(unknownOrder)
	}
	return ""
}

// rung is what one consumer did with one version.
type rung struct {
	*ordered
	applied stamp
	cleared stamp // applied or skipped
}

func (t *trial) rung(version []ordered, consumer name) rung {
	r := rung{ordered: &version[0], applied: stamp{t: never}}
	for i := range version {
		m := &version[i]
		for _, a := range t.orderings.applies[m.from:m.to] {
			if a.name == consumer && t.compareStamps(a.applied, r.applied) < 0 {
				r.ordered, r.applied = m, a.applied
			}
		}
	}
	r.cleared = t.earlier(r.applied, t.skipped(r.topic, r.position, consumer))
	return r
}
