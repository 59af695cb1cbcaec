package faults

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// Plan is the set of faults that one message meets. The zero Plan is none.
type Plan uint32

// ParsePlan reads fault names joined by "+", or "none".
func ParsePlan(text string) (Plan, error) {
	if strings.EqualFold(strings.TrimSpace(text), "none") {
		return 0, nil
	}
	var p Plan
	for name := range strings.SplitSeq(text, "+") {
		f, err := parseFault(strings.TrimSpace(name))
		if err != nil {
			return 0, err
		}
		p |= f
	}
	return p, nil
}

// Has reports whether p holds any of the given faults.
func (p Plan) Has(faults Plan) bool { return p&faults != 0 }

// Len is the number of faults in p.
func (p Plan) Len() int { return bits.OnesCount32(uint32(p)) }

func (p Plan) index() int { return bits.TrailingZeros32(uint32(p)) }

// Each yields p's faults in the order a message meets them.
func (p Plan) Each() iter.Seq[Plan] {
	return func(yield func(Plan) bool) {
		for rest := p; rest != 0 && yield(rest&-rest); {
			rest &= rest - 1
		}
	}
}

// Names lists p's faults in the order a message meets them.
func (p Plan) Names() []string {
	var names []string
	for f := range p.Each() {
		names = append(names, table[f.index()].name)
	}
	return names
}

// String is the form that ParsePlan reads.
func (p Plan) String() string {
	if p == 0 {
		return "none"
	}
	return strings.Join(p.Names(), "+")
}

// Validate says why some fault of p could never fire.
func (p Plan) Validate() error {
	for f := range p.Each() {
		if clash := p & table[f.index()].excludes; clash != 0 {
			return fmt.Errorf("%s leaves %s nothing to act on", clash, f)
		}
	}
	if p.Has(FailCommit) && p.Has(OnApply) {
		return fmt.Errorf("%s leaves %s nothing to act on", FailCommit, p&OnApply)
	}
	if p.Has(OnCheck) && !p.Has(provoking|FailCommit|LoseCommitReply) {
		return fmt.Errorf("%s needs a check-back: add a fault that causes one, such as %s", p&OnCheck, DropEnd)
	}
	return nil
}

// Compare orders plans simplest first.
func Compare(a, b Plan) int {
	return cmp.Or(cmp.Compare(a.Len(), b.Len()), cmp.Compare(a, b))
}

// Combinations lists every valid plan of one to most faults drawn from the
// given set, simplest first.
func Combinations(from Plan, most int) []Plan {
	var plans []Plan
	for p := from; p != 0; p = (p - 1) & from {
		if p.Len() <= most && p.Validate() == nil {
			plans = append(plans, p)
		}
	}
	slices.SortFunc(plans, Compare)
	return plans
}
