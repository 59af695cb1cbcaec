package oracles

import (
	"cmp"
	"slices"

	"github.com/checkback/checkback/oracles/history"
)

// splitter divides facts by an optional field: topic, version or half.
type splitter struct {
	parts []part
	keyed []fact
	bare  []fact // those without the field
	local []fact // the local facts without it
}

// part is the facts, in order of time, that have one value of the field.
type part struct {
	key   uint64
	facts []fact
}

// split returns parts that are valid until the next call. A fact whose key is
// 0 lacks the field, and goes to the first of these that fits:
//
//   - every part, if it is a local outcome;
//   - a part of its own, if that and every other part has a half or a send;
//   - the only part;
//   - the only part with a half, if all such facts are about a half.
//
// Otherwise it is left out, and sure is false.
func (s *splitter) split(facts []fact, key func(*fact) uint64) (parts []part, sure bool) {
	var only uint64
	var several, bareOrigin bool
	for i := range facts {
		switch k := key(&facts[i]); {
		case k == 0:
			bareOrigin = bareOrigin || isOrigin(facts[i])
		case only == 0:
			only = k
		case k != only:
			several = true
		}
	}
	if only == 0 || !several && !bareOrigin {
		s.parts = append(s.parts[:0], part{only, facts})
		return s.parts, true
	}
	s.partition(facts, key)
	sure = s.placeBare(bareOrigin)
	for i := range s.parts {
		s.parts[i].join(s.local)
	}
	return s.parts, sure
}

func (s *splitter) partition(facts []fact, key func(*fact) uint64) {
	s.parts, s.keyed, s.bare, s.local = s.parts[:0], s.keyed[:0], s.bare[:0], s.local[:0]
	for i := range facts {
		switch f := &facts[i]; {
		case key(f) != 0:
			s.keyed = append(s.keyed, *f)
		case f.kind != history.Local:
			s.bare = append(s.bare, *f)
		case !slices.ContainsFunc(s.local, func(l fact) bool { return l.flags == f.flags }):
			s.local = append(s.local, *f) // only the first of each outcome matters
		}
	}
	slices.SortStableFunc(s.keyed, func(a, b fact) int { return cmp.Compare(key(&a), key(&b)) })
	for rest := s.keyed; len(rest) > 0; {
		k, n := key(&rest[0]), 1
		for n < len(rest) && key(&rest[n]) == k {
			n++
		}
		s.parts, rest = append(s.parts, part{k, rest[:n:n]}), rest[n:]
	}
}

func (s *splitter) placeBare(bareOrigin bool) bool {
	if len(s.bare) == 0 {
		return true
	}
	aboutHalf := func(f fact) bool { return f.aboutHalf() }
	var origins, halves, withHalf int
	for i, p := range s.parts {
		origins += one(slices.ContainsFunc(p.facts, isOrigin))
		if slices.ContainsFunc(p.facts, aboutHalf) {
			halves, withHalf = halves+1, i
		}
	}
	switch {
	case bareOrigin && origins == len(s.parts):
		s.parts = append(s.parts, part{0, slices.Clip(s.bare)})
	case len(s.parts) == 1:
		s.parts[0].join(s.bare)
	case halves == 1 && !slices.ContainsFunc(s.bare, func(f fact) bool { return !f.aboutHalf() }):
		s.parts[withHalf].join(s.bare)
	default:
		return false
	}
	return true
}

func (p *part) join(facts []fact) {
	if len(facts) == 0 {
		return
	}
	p.facts = append(p.facts, facts...)
	slices.SortStableFunc(p.facts, func(a, b fact) int { return cmp.Or(cmp.Compare(a.t, b.t), cmp.Compare(a.kind, b.kind)) })
}

func isOrigin(f fact) bool { return f.kind == history.Half || f.kind == history.Send }
