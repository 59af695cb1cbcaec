package oracles

import (
	"bytes"
	"cmp"
	"math"

	"github.com/checkback/checkback/oracles/history"
)

// fact is an event about one id, in 24 bytes and with no pointer.
type fact struct {
	t    history.Time
	prev uint32 // 1 + the index of the fact added before it for the same id
	// who is the hash of the half, for the kinds that have one; the word for a
	// plan or a fault; or else the names of the consumer and the source.
	who uint32
	// more is the index of a detail if hasDetail, and otherwise what
	// detail.count would hold.
	more  uint32
	topic name
	kind  history.Kind
	flags flags
}

// name is a number from Judge.names, and word one from Judge.words.
type (
	name uint16
	word uint32
)

type flags uint8

const (
	saysCommit flags = 1 << iota // a decision, or a local outcome
	saysRollback
	isDropped
	isCopy
	isWarmup
	isError
	hasDetail
)

// detail holds what few facts need.
type detail struct {
	count           uint64 // n of a check or an answer; otherwise seq
	version, digest uint64
	micros          history.Time // due of a send; delay of an answer
	group, entity   word
	producer        word
	from, to        name
}

// never is later than every event.
const never = history.Time(math.MaxInt64)

// halfKinds are the kinds of event that are about one half.
const halfKinds = 1<<history.Half | 1<<history.End | 1<<history.Answer | 1<<history.Check | 1<<history.Discard | 1<<history.Revive

func (f *fact) aboutHalf() bool { return uint32(halfKinds)>>f.kind&1 != 0 }
func (f *fact) is(x flags) bool { return f.flags&x != 0 }
func (f *fact) consumer() name  { return name(f.who >> 16) }
func (f *fact) source() name    { return name(f.who) }

// decides reports whether f is a commit or a rollback that reached the broker.
func (f *fact) decides() bool { return f.is(saysCommit|saysRollback) && !f.is(isDropped) }

func (j *Judge) detail(f *fact) detail {
	if f.is(hasDetail) {
		return *j.details.at(f.more)
	}
	d := detail{count: uint64(f.more)}
	if f.kind == history.Send {
		d.micros = never
	}
	return d
}

// compare orders facts by time. It is 0 only for two copies of one event.
func (j *Judge) compare(a, b *fact) int {
	if a.t != b.t {
		return cmp.Compare(a.t, b.t)
	}
	if a.kind != b.kind {
		return cmp.Compare(a.kind, b.kind)
	}
	x, y := j.detail(a), j.detail(b)
	return cmp.Or(
		cmp.Compare(x.count, y.count), cmp.Compare(a.flags, b.flags), cmp.Compare(x.micros, y.micros),
		cmp.Compare(x.version, y.version), cmp.Compare(x.digest, y.digest),
		j.compareNames(x.from, y.from), j.compareNames(x.to, y.to), j.compareNames(a.topic, b.topic),
		j.compareWords(x.entity, y.entity), j.compareWords(x.group, y.group), j.compareWords(x.producer, y.producer),
		j.compareWho(a, b))
}

func (j *Judge) compareWho(a, b *fact) int {
	switch {
	case a.aboutHalf():
		return cmp.Compare(a.who, b.who)
	case a.kind == history.Invoke || a.kind == history.Hit:
		return j.compareWords(word(a.who), word(b.who))
	default:
		return cmp.Or(j.compareNames(a.consumer(), b.consumer()), j.compareNames(a.source(), b.source()))
	}
}

func (j *Judge) compareNames(a, b name) int {
	return bytes.Compare(j.names.bytes(uint32(a)), j.names.bytes(uint32(b)))
}

func (j *Judge) compareWords(a, b word) int {
	return bytes.Compare(j.words.bytes(uint32(a)), j.words.bytes(uint32(b)))
}

// stamp is all that is known of when an event happened.
type stamp struct {
	t      history.Time
	seq    uint64
	source name
}

func (j *Judge) stamp(f *fact) stamp { return stamp{f.t, j.detail(f).count, f.source()} }

// compareStamps is a total order that agrees with surelyBefore.
func (j *Judge) compareStamps(a, b stamp) int {
	if a.t != b.t {
		return cmp.Compare(a.t, b.t)
	}
	return cmp.Or(j.compareNames(a.source, b.source), cmp.Compare(a.seq, b.seq))
}

// surelyBefore is false for a tie that seq does not break, and for two sources
// whose clocks could account for the difference.
func (a stamp) surelyBefore(b stamp, clockError history.Time) bool {
	if a.source != b.source {
		return a.t+clockError < b.t
	}
	return a.t < b.t || a.t == b.t && a.seq < b.seq
}
