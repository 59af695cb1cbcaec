package targets

import (
	"sort"
	"strings"
)

// stamp is an event without its group.
type stamp struct{ version, digest uint64 }

// waiter is a waiting event. It is on two lists, its group's and the buffer's.
type waiter struct {
	stamp
	group   *group
	arrived int64
	links   [2]struct{ older, newer *waiter }
}

// The indexes of waiter.links.
const (
	inGroup = iota
	inBuffer
)

// arrivals lists waiters, oldest first. Time never decreases, so appending
// keeps it sorted.
type arrivals struct {
	oldest, newest *waiter
	count          int
}

func (a *arrivals) append(w *waiter, list int) {
	w.links[list].older = a.newest
	if a.newest == nil {
		a.oldest = w
	} else {
		a.newest.links[list].newer = w
	}
	a.newest = w
	a.count++
}

func (a *arrivals) remove(w *waiter, list int) {
	older, newer := w.links[list].older, w.links[list].newer
	if older == nil {
		a.oldest = newer
	} else {
		older.links[list].newer = newer
	}
	if newer == nil {
		a.newest = older
	} else {
		newer.links[list].older = older
	}
	a.count--
}

// group is what the buffer knows of one group.
type group struct {
	name      string
	next      uint64
	waiting   arrivals
	byVersion map[uint64]*waiter // nil while the list is short enough to search
	applied   []stamp            // a ring, ascending from first
	first     int
}

// newGroup copies name, which may be a small part of a large message.
func newGroup(name string) *group {
	return &group{name: strings.Clone(name), next: 1}
}

func (g *group) add(w *waiter) {
	const searchable = 8
	g.waiting.append(w, inGroup)
	if g.byVersion != nil {
		g.byVersion[w.version] = w
	} else if g.waiting.count > searchable {
		g.byVersion = map[uint64]*waiter{}
		for ; w != nil; w = w.links[inGroup].older {
			g.byVersion[w.version] = w
		}
	}
}

func (g *group) remove(w *waiter) {
	g.waiting.remove(w, inGroup)
	if g.waiting.count == 0 {
		g.byVersion = nil
	}
	delete(g.byVersion, w.version)
}

// find returns the waiting event with that version, or nil.
func (g *group) find(version uint64) *waiter {
	if g.byVersion != nil {
		return g.byVersion[version]
	}
	w := g.waiting.oldest
	for w != nil && w.version != version {
		w = w.links[inGroup].newer
	}
	return w
}

// below returns the waiting events under limit, which is above g.next. It walks
// the skipped versions or the list, whichever is shorter.
func (g *group) below(limit uint64) []*waiter {
	var found []*waiter
	if limit-g.next < uint64(g.waiting.count) {
		for version := g.next; version < limit; version++ {
			if w := g.find(version); w != nil {
				found = append(found, w)
			}
		}
		return found
	}
	for w := g.waiting.oldest; w != nil; w = w.links[inGroup].newer {
		if w.version < limit {
			found = append(found, w)
		}
	}
	return found
}

// complete records that the next version was applied.
func (g *group) complete(digest uint64, remember int) {
	if len(g.applied) < remember {
		g.applied = append(g.applied, stamp{g.next, digest})
	} else if remember > 0 {
		g.applied[g.first] = stamp{g.next, digest}
		if g.first++; g.first == remember {
			g.first = 0
		}
	}
	g.next++
}

// recall returns the digest that version was applied with, if it is remembered.
func (g *group) recall(version uint64) (digest uint64, ok bool) {
	n := len(g.applied)
	at := func(i int) stamp { return g.applied[(g.first+i)%n] }
	i := sort.Search(n, func(i int) bool { return at(i).version >= version })
	if i == n || at(i).version != version {
		return 0, false
	}
	return at(i).digest, true
}
