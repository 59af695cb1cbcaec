package results

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles"
)

// untested says why a history could not have broken an invariant, or is empty.
func untested(r *oracles.Report, invariant oracles.Invariant) string {
	c := r.Counts
	lacks := func(n int, what string) string {
		return either(n == 0 && r.Violations[invariant] == 0, "the history has no "+what, "")
	}
	applied := 0
	for _, n := range c.Applied {
		applied += n
	}
	switch invariant {
	case oracles.Conflict, oracles.Stuck:
		return lacks(c.Halves, "half message")
	case oracles.DoubleApply:
		return lacks(applied, "effect of a consumer")
	case oracles.OutOfOrder, oracles.VersionClash:
		return lacks(c.Ordered, "ordered message")
	case oracles.Early:
		return lacks(c.Delayed, "delayed message")
	case oracles.BadTransition:
		return lacks(len(c.Transitions), "order state")
	default:
		return lacks(c.Messages, "message")
	}
}

// coverage is the table of faults against invariants.
type coverage struct {
	Invariants []oracles.Invariant
	Rows       []faultRow
	NotTested  []string
}

type faultRow struct {
	Name, Effect string
	Hit          int
	Broken       map[oracles.Invariant]int
}

const noFault = "no fault"

func coverageOf(r *oracles.Report) coverage {
	c := coverage{Rows: faultsMet(r), NotTested: notTested(r)}
	skipped := map[string]string{}
	for _, invariant := range oracles.Invariants() {
		if why := untested(r, invariant); why != "" {
			skipped[string(invariant)] = why
		} else {
			c.Invariants = append(c.Invariants, invariant)
		}
	}
	if h := headerOf(r); h.Scenario != "" {
		for _, name := range allFaults() {
			if _, said := r.NotTested[name]; !said && !slices.ContainsFunc(c.Rows, func(row faultRow) bool { return row.Name == name }) {
				skipped[name] = "not in this run"
			}
		}
	}
	c.NotTested = append(c.NotTested, byReason(skipped)...)
	return c
}

// faultsMet counts an operation under each fault that hit it.
func faultsMet(r *oracles.Report) []faultRow {
	rows := map[string]faultRow{}
	for _, name := range slices.Concat(headerOf(r).Faults, slices.Collect(maps.Keys(r.Hits))) {
		if _, skipped := r.NotTested[name]; !skipped {
			rows[name] = faultRow{}
		}
	}
	for _, p := range r.Plans {
		names := p.Outages
		switch {
		case p.Fired == 0:
			continue
		case p.Plan == oracles.BurstPlan:
			names = []string{p.Plan}
		case p.Plan != "none":
			names = append(strings.Split(p.Plan, "+"), names...)
		case len(names) == 0:
			names = []string{noFault}
		}
		for _, name := range names {
			row := rows[name]
			if row.Hit += p.Fired; row.Broken == nil {
				row.Broken = map[oracles.Invariant]int{}
			}
			for invariant, n := range p.Broken {
				row.Broken[invariant] += n
			}
			rows[name] = row
		}
	}
	var list []faultRow
	for name, row := range rows {
		row.Name, row.Effect = name, effectOf(name)
		list = append(list, row)
	}
	order := append([]string{noFault}, allFaults()...)
	place := func(row faultRow) uint { return uint(slices.Index(order, row.Name)) } // unknown names last
	slices.SortFunc(list, func(a, b faultRow) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), strings.Compare(a.Name, b.Name))
	})
	return list
}

func allFaults() []string {
	names := faults.All.Names()
	for _, info := range faults.Outages() {
		names = append(names, string(info.Outage))
	}
	return names
}

// effectOf is empty for a fault that checkback does not know.
func effectOf(name string) string {
	if name == oracles.BurstPlan {
		return "timers of checkback's own, all due at one instant"
	}
	if outage, err := faults.ParseOutage(name); err == nil {
		return "outage: " + outage.Effect
	}
	plan, _ := faults.ParsePlan(name)
	return plan.Effect()
}
