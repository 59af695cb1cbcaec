package flawed

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/checkback/checkback/targets"
)

// OrderingBuffers returns the flawed ordering buffers.
func OrderingBuffers() []Structure[func(targets.Limits) targets.OrderingBuffer] {
	var table []Structure[func(targets.Limits) targets.OrderingBuffer]
	for _, flaw := range bufferFlaws {
		table = append(table, Structure[func(targets.Limits) targets.OrderingBuffer]{flaw, buildBuffer(flaw)})
	}
	return table
}

// bufferFlaws names the branches below that make the buffer wrong.
var bufferFlaws = []string{
	"group-ignores-case", "empty-group-refused", "float64-version", "full-refuses-next", "failed-next-is-skipped",
	"zero-digest-is-absent", "uint32-digest", "duplicate-does-not-retry", "last-digest-wins", "repeat-resets-arrival",
	"repeat-never-applied", "zero-limit-is-unlimited", "total-off-by-one", "remembers-one-more", "remembers-by-version",
	"chain-cut-at-256", "failed-waiter-dropped", "error-swallowed", "advance-lowers", "advance-leaks-total",
	"advance-forgets-digests", "advance-does-not-apply", "deadline-overflows", "overdue-by-lowest-version",
	"overdue-since-gap-opened", "overdue-reports-once", "overdue-sorted-by-length", "forget-leaks-total", "forget-by-prefix",
}

// buffer is an ordinary buffer of maps. It is correct if flaw is "".
type buffer struct {
	targets.Limits
	flaw    string
	streams map[string]*stream
	held    int
}

// stream is one group.
type stream struct {
	next     uint64
	held     map[uint64]heldEvent
	digests  map[uint64]uint64
	recent   []uint64 // the versions in digests, oldest first
	opened   int64    // when held last stopped being empty
	reported bool
}

type heldEvent struct {
	targets.Event
	arrived int64
}

type applier = func(targets.Event) error

func buildBuffer(flaw string) func(targets.Limits) targets.OrderingBuffer {
	return func(limits targets.Limits) targets.OrderingBuffer {
		return &buffer{Limits: limits, flaw: flaw, streams: map[string]*stream{}}
	}
}

func (b *buffer) stream(name string) *stream {
	if b.flaw == "group-ignores-case" {
		name = strings.ToLower(name)
	}
	if b.streams[name] == nil {
		b.streams[name] = &stream{next: 1, held: map[uint64]heldEvent{}, digests: map[uint64]uint64{}}
	}
	return b.streams[name]
}

func (b *buffer) Offer(e targets.Event, now int64, apply applier) (targets.Outcome, error) {
	if e.Version == 0 || e.Group == "" && b.flaw == "empty-group-refused" {
		return targets.Rejected, errors.New("bad event")
	}
	s := b.stream(e.Group)
	if e.Version < s.next {
		return b.offerOld(s, e, apply)
	}
	if _, ok := s.held[e.Version]; ok {
		return b.offerHeld(s, heldEvent{e, now}, apply)
	}
	isNext := e.Version == s.next || b.flaw == "float64-version" && float64(e.Version) == float64(s.next)
	if b.full(s) && (!isNext || b.flaw == "full-refuses-next") {
		return targets.Full, nil
	}
	if !isNext {
		if len(s.held) == 0 {
			s.opened = now
		}
		s.held[e.Version] = heldEvent{e, now}
		b.held++
		return targets.Buffered, b.flush(s, apply)
	}
	if err := apply(e); err != nil {
		if b.flaw == "failed-next-is-skipped" {
			s.next++
		}
		return targets.Rejected, err
	}
	b.applied(s, e)
	return targets.Applied, b.flush(s, apply)
}

func (b *buffer) offerOld(s *stream, e targets.Event, apply applier) (targets.Outcome, error) {
	digest, ok := s.digests[e.Version]
	switch b.flaw {
	case "zero-digest-is-absent":
		ok = digest != 0
	case "uint32-digest":
		digest, e.Digest = uint64(uint32(digest)), uint64(uint32(e.Digest))
	case "remembers-by-version":
		ok = ok && s.next-e.Version <= uint64(b.Remember)
	}
	switch {
	case !ok:
		return targets.Stale, nil
	case digest != e.Digest:
		return targets.Conflict, nil
	case b.flaw == "duplicate-does-not-retry":
		return targets.Duplicate, nil
	}
	return targets.Duplicate, b.flush(s, apply)
}

func (b *buffer) offerHeld(s *stream, e heldEvent, apply applier) (targets.Outcome, error) {
	if first := s.held[e.Version]; first.Digest != e.Digest {
		if b.flaw == "last-digest-wins" {
			s.held[e.Version] = heldEvent{e.Event, first.arrived}
		}
		return targets.Conflict, nil
	}
	if b.flaw == "repeat-resets-arrival" {
		s.held[e.Version] = e
	}
	err := b.flush(s, apply)
	if e.Version < s.next && b.flaw != "repeat-never-applied" {
		return targets.Applied, err
	}
	return targets.Buffered, err
}

func (b *buffer) full(s *stream) bool {
	switch b.flaw {
	case "zero-limit-is-unlimited":
		return b.PerGroup > 0 && len(s.held) >= b.PerGroup || b.held >= b.Total
	case "total-off-by-one":
		return len(s.held) >= b.PerGroup || b.held > b.Total
	}
	return len(s.held) >= b.PerGroup || b.held >= b.Total
}

func (b *buffer) applied(s *stream, e targets.Event) {
	s.next++
	s.digests[e.Version] = e.Digest
	s.recent = append(s.recent, e.Version)
	excess := len(s.recent) - b.Remember
	if excess > 1 || excess == 1 && b.flaw != "remembers-one-more" {
		delete(s.digests, s.recent[0])
		s.recent = s.recent[1:]
	}
}

func (b *buffer) flush(s *stream, apply applier) error {
	for n := 0; n < 256 || b.flaw != "chain-cut-at-256"; n++ {
		e, ok := s.held[s.next]
		if !ok {
			break
		}
		err := apply(e.Event)
		if err == nil || b.flaw == "failed-waiter-dropped" {
			delete(s.held, e.Version)
			b.held--
		}
		if err != nil && b.flaw == "error-swallowed" {
			break
		}
		if err != nil {
			return err
		}
		b.applied(s, e.Event)
	}
	return nil
}

func (b *buffer) Advance(name string, next uint64, apply applier) error {
	s := b.stream(name)
	if next > s.next || next > 0 && b.flaw == "advance-lowers" {
		s.next = next
	}
	before := len(s.held)
	maps.DeleteFunc(s.held, func(version uint64, _ heldEvent) bool { return version < next })
	if b.flaw != "advance-leaks-total" {
		b.held -= before - len(s.held)
	}
	switch b.flaw {
	case "advance-forgets-digests":
		clear(s.digests)
	case "advance-does-not-apply":
		return nil
	}
	return b.flush(s, apply)
}

func (b *buffer) Overdue(now int64) []targets.Gap {
	var gaps []targets.Gap
	for name, s := range b.streams {
		if len(s.held) > 0 && b.late(s, now) {
			gaps = append(gaps, targets.Gap{Group: name, Missing: s.next})
			s.reported = true
		}
	}
	slices.SortFunc(gaps, func(x, y targets.Gap) int {
		if b.flaw == "overdue-sorted-by-length" && len(x.Group) != len(y.Group) {
			return len(x.Group) - len(y.Group)
		}
		return strings.Compare(x.Group, y.Group)
	})
	return gaps
}

func (b *buffer) late(s *stream, now int64) bool {
	oldest := int64(math.MaxInt64)
	for _, e := range s.held {
		oldest = min(oldest, e.arrived)
	}
	switch b.flaw {
	case "deadline-overflows":
		return oldest+b.Wait <= now
	case "overdue-by-lowest-version":
		oldest = s.held[slices.Min(slices.Collect(maps.Keys(s.held)))].arrived
	case "overdue-since-gap-opened":
		oldest = s.opened
	case "overdue-reports-once":
		return !s.reported && now-oldest >= b.Wait
	}
	return now-oldest >= b.Wait
}

func (b *buffer) Forget(name string) {
	maps.DeleteFunc(b.streams, func(other string, s *stream) bool {
		match := other == name || b.flaw == "forget-by-prefix" && strings.HasPrefix(other, name)
		if match && b.flaw != "forget-leaks-total" {
			b.held -= len(s.held)
		}
		return match
	})
}
