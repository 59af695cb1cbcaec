package targets

import (
	"fmt"
	"slices"
	"strings"
)

// Event is one versioned change in a group.
type Event struct {
	Group           string
	Version, Digest uint64 // versions run from 1 and stay below 2^63
}

// Limits bounds an OrderingBuffer.
type Limits struct {
	PerGroup, Total int   // events that may wait; zero means none
	Remember        int   // how many of a group's last applied events keep their digest
	Wait            int64 // the age at which a waiting event is overdue, in the unit of now
}

// Gap is a group that has waited too long.
type Gap struct {
	Group   string
	Missing uint64 // the group's next version
}

// Outcome is what became of an offered event.
type Outcome int

// The outcomes of Offer.
const (
	Rejected  Outcome = iota // version 0, or its apply failed; nothing was stored
	Applied                  // this call applied it
	Buffered                 // it waits in memory: not safe to acknowledge
	Duplicate                // it was applied before, with the same digest
	Conflict                 // its version is known with another digest
	Stale                    // its version was skipped, or applied and forgotten
	Full                     // it would have to wait, and there is no room
)

func (o Outcome) String() string {
	names := [...]string{"Rejected", "Applied", "Buffered", "Duplicate", "Conflict", "Stale", "Full"}
	if o < 0 || int(o) >= len(names) {
		return fmt.Sprintf("Outcome(%d)", int(o))
	}
	return names[o]
}

// OrderingBuffer applies each group's events in version order, whatever order
// they arrive in. A group's next version starts at 1. The time now is never
// negative and never decreases. The interface promises neither concurrency nor
// re-entrancy.
type OrderingBuffer interface {
	// Offer returns the outcome of the first row that fits:
	//
	//	version 0                         Rejected, with an error
	//	below next, remembered            Duplicate if the digest is equal, else Conflict
	//	below next, forgotten or skipped  Stale
	//	already waiting                   Conflict if the digest differs (the first stays);
	//	                                  else Buffered, or Applied if this call applies it
	//	the next version                  Applied, however full the buffer; if apply fails,
	//	                                  Rejected with that error, and nothing is stored
	//	a later version                   Buffered, or Full with no change if either limit is reached
	//
	// With Applied, Buffered and Duplicate, the group's waiting events that are
	// ready are applied in order. One whose apply fails keeps waiting, and its
	// error is returned beside the outcome.
	Offer(e Event, now int64, apply func(Event) error) (Outcome, error)
	// Advance raises the group's next version, after reconciliation or a
	// restart. It never lowers it. It drops the waiting events below it and
	// applies those that are ready, as Offer does.
	Advance(group string, next uint64, apply func(Event) error) error
	// Overdue lists, sorted by group, the groups whose oldest waiting event
	// arrived Wait or more ago. A repeat keeps its first arrival time. Overdue
	// changes nothing, not even a slice that it returned before.
	Overdue(now int64) []Gap
	// Forget drops all that is known of the group.
	Forget(group string)
}

// NewOrderingBuffer returns the reference OrderingBuffer, for one goroutine at
// a time. A negative limit counts as zero. No call's work depends on the number
// of groups: Overdue visits only the events that are overdue. A group keeps its
// next version and remembered digests in memory until Forget.
func NewOrderingBuffer(limits Limits) OrderingBuffer {
	return &buffer{limits: limits, groups: map[string]*group{}}
}

type buffer struct {
	limits  Limits
	groups  map[string]*group
	waiting arrivals // of all groups
}

func (b *buffer) Offer(e Event, now int64, apply func(Event) error) (Outcome, error) {
	if e.Version == 0 {
		return Rejected, fmt.Errorf("offer to group %q: versions start at 1", e.Group)
	}
	g, known := b.groups[e.Group]
	if !known {
		g = newGroup(e.Group)
	}
	outcome, err := b.admit(g, e, now, apply)
	if !known && (outcome == Applied || outcome == Buffered) {
		b.groups[g.name] = g
	}
	return outcome, err
}

func (b *buffer) admit(g *group, e Event, now int64, apply func(Event) error) (Outcome, error) {
	if e.Version < g.next {
		switch digest, ok := g.recall(e.Version); {
		case !ok:
			return Stale, nil
		case digest != e.Digest:
			return Conflict, nil
		}
		return Duplicate, b.applyReady(g, apply)
	}
	if w := g.find(e.Version); w != nil {
		if w.digest != e.Digest {
			return Conflict, nil
		}
		err := b.applyReady(g, apply)
		if e.Version < g.next {
			return Applied, err
		}
		return Buffered, err
	}
	if e.Version == g.next {
		if err := apply(e); err != nil {
			return Rejected, err
		}
		g.complete(e.Digest, b.limits.Remember)
		return Applied, b.applyReady(g, apply)
	}
	if g.waiting.count >= b.limits.PerGroup || b.waiting.count >= b.limits.Total {
		return Full, nil
	}
	w := &waiter{group: g, stamp: stamp{e.Version, e.Digest}, arrived: now}
	g.add(w)
	b.waiting.append(w, inBuffer)
	return Buffered, b.applyReady(g, apply)
}

func (b *buffer) applyReady(g *group, apply func(Event) error) error {
	for w := g.find(g.next); w != nil; w = g.find(g.next) {
		if err := apply(Event{g.name, w.version, w.digest}); err != nil {
			return err
		}
		b.drop(w)
		g.complete(w.digest, b.limits.Remember)
	}
	return nil
}

func (b *buffer) drop(w *waiter) {
	w.group.remove(w)
	b.waiting.remove(w, inBuffer)
}

func (b *buffer) Advance(name string, next uint64, apply func(Event) error) error {
	g := b.groups[name]
	if g == nil {
		if next <= 1 {
			return nil
		}
		g = newGroup(name)
		b.groups[g.name] = g
	}
	if next > g.next {
		for _, w := range g.below(next) {
			b.drop(w)
		}
		g.next = next
	}
	return b.applyReady(g, apply)
}

func (b *buffer) Overdue(now int64) []Gap {
	var gaps []Gap
	for w := b.waiting.oldest; w != nil && now-w.arrived >= b.limits.Wait; w = w.links[inBuffer].newer {
		if g := w.group; g.waiting.oldest == w {
			gaps = append(gaps, Gap{g.name, g.next})
		}
	}
	slices.SortFunc(gaps, func(a, b Gap) int { return strings.Compare(a.Group, b.Group) })
	return gaps
}

func (b *buffer) Forget(name string) {
	if g := b.groups[name]; g != nil {
		for g.waiting.oldest != nil {
			b.drop(g.waiting.oldest)
		}
		delete(b.groups, name)
	}
}
