package model

import (
	"errors"
	"maps"
	"slices"

	"github.com/checkback/checkback/targets"
)

// OrderingBuffer is the model of [targets.OrderingBuffer].
type OrderingBuffer struct {
	limits targets.Limits
	groups map[string]*Group
	total  int // the sum of len(Waiting) over groups
}

// Group is everything that ever mattered to one group since it was last forgotten.
type Group struct {
	Next    uint64
	Applied []targets.Event   // all of them, in order
	Waiting map[uint64]Waiter // by version
}

// Waiter is a waiting event and the time at which it first arrived.
type Waiter struct {
	targets.Event
	Arrived int64
}

// NewOrderingBuffer returns an empty model.
func NewOrderingBuffer(limits targets.Limits) *OrderingBuffer {
	return &OrderingBuffer{limits: limits, groups: map[string]*Group{}}
}

// Group returns the state of a group, to be read only.
func (b *OrderingBuffer) Group(name string) *Group {
	if b.groups[name] == nil {
		b.groups[name] = &Group{Next: 1, Waiting: map[uint64]Waiter{}}
	}
	return b.groups[name]
}

// Waiting returns how many events wait, in all groups.
func (b *OrderingBuffer) Waiting() int { return b.total }

// Offer has one case for each row of the contract, in the same order.
func (b *OrderingBuffer) Offer(e targets.Event, now int64, apply func(targets.Event) error) (targets.Outcome, error) {
	g := b.Group(e.Group)
	first, waiting := g.Waiting[e.Version]
	switch {
	case e.Version == 0:
		return targets.Rejected, errors.New("version 0")

	case e.Version < g.Next:
		remembered := g.Applied[max(0, len(g.Applied)-b.limits.Remember):]
		i := slices.IndexFunc(remembered, func(old targets.Event) bool { return old.Version == e.Version })
		if i < 0 {
			return targets.Stale, nil
		}
		if remembered[i].Digest != e.Digest {
			return targets.Conflict, nil
		}
		return targets.Duplicate, b.release(g, apply)

	case waiting && first.Digest != e.Digest:
		return targets.Conflict, nil

	case waiting:
		err := b.release(g, apply)
		if _, still := g.Waiting[e.Version]; still {
			return targets.Buffered, err
		}
		return targets.Applied, err

	case e.Version == g.Next:
		if err := g.run(e, apply); err != nil {
			return targets.Rejected, err
		}
		return targets.Applied, b.release(g, apply)

	case len(g.Waiting) >= b.limits.PerGroup || b.total >= b.limits.Total:
		return targets.Full, nil

	default:
		g.Waiting[e.Version] = Waiter{e, now}
		b.total++
		return targets.Buffered, b.release(g, apply)
	}
}

func (g *Group) run(e targets.Event, apply func(targets.Event) error) error {
	err := apply(e)
	if err == nil {
		g.Applied = append(g.Applied, e)
		g.Next++
	}
	return err
}

// release applies waiting events for as long as the next one is among them.
func (b *OrderingBuffer) release(g *Group, apply func(targets.Event) error) error {
	for {
		w, ready := g.Waiting[g.Next]
		if !ready {
			return nil
		}
		if err := g.run(w.Event, apply); err != nil {
			return err
		}
		delete(g.Waiting, w.Version)
		b.total--
	}
}

// Advance raises the group's next version.
func (b *OrderingBuffer) Advance(group string, next uint64, apply func(targets.Event) error) error {
	g := b.Group(group)
	g.Next = max(g.Next, next)
	for version := range g.Waiting {
		if version < g.Next {
			delete(g.Waiting, version)
			b.total--
		}
	}
	return b.release(g, apply)
}

// Overdue lists the groups in which any event has waited long enough.
func (b *OrderingBuffer) Overdue(now int64) []targets.Gap {
	late := map[string]bool{}
	for name, g := range b.groups {
		for _, w := range g.Waiting {
			if now-w.Arrived >= b.limits.Wait {
				late[name] = true
			}
		}
	}
	var gaps []targets.Gap
	for _, name := range slices.Sorted(maps.Keys(late)) {
		gaps = append(gaps, targets.Gap{Group: name, Missing: b.groups[name].Next})
	}
	return gaps
}

// Forget drops all that is known of the group.
func (b *OrderingBuffer) Forget(group string) {
	b.total -= len(b.Group(group).Waiting)
	delete(b.groups, group)
}
