package oracles

import (
	"cmp"
	"slices"
	"strings"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
)

// The most findings that a report keeps.
const (
	findingsPerPlan      = 3 // for each invariant
	findingsPerInvariant = 100
)

// BurstPlan keeps the harness's own timers apart in the result by plan.
const BurstPlan = "timer-burst"

// plans builds the result by plan.
type plans struct {
	rows  []planRow
	index map[planKey]uint32
	// spelled maps a plan as it was given to its usual spelling.
	spelled map[word]word
	joined  map[joining]word
	hits    map[word]int
}

// planKey is a set of faults. The plan is 0 if there is no per-message fault.
type planKey struct {
	plan    word
	outages outageSet
}

type joining struct{ plan, fault word }

type planRow struct {
	planKey
	PlanResult
	examples map[Invariant][]Finding
	causes   map[breach]causeCount // without the topic
}

type causeCount struct {
	n       int
	example string
}

// attribute counts the operation under its plan, and returns the row that its
// violations belong to: that of the faults which really hit it.
func (t *trial) attribute() uint32 {
	op, p := &t.op, &t.plans
	given := planKey{t.spell(op.planned), t.outages.during(op.from, op.until)}
	met := given
	if t.saw(history.Hit) {
		met.plan = 0
		slices.Sort(op.hits)
		for _, fault := range slices.Compact(op.hits) {
			put(&p.hits, fault, p.hits[fault]+1)
			met.plan = t.join(met.plan, fault)
		}
	}
	if op.burst {
		met.plan = t.word(BurstPlan)
	}
	if met != given && given.plan != 0 {
		unfired := p.row(given)
		p.rows[unfired].Tried++
	}
	row := p.row(met)
	p.rows[row].Tried++
	p.rows[row].Fired++
	return row
}

func (p *plans) row(key planKey) uint32 {
	if len(p.rows) > 0 && p.rows[0].planKey == key {
		return 0
	}
	i, ok := p.index[key]
	if !ok {
		i, p.rows = uint32(len(p.rows)), append(p.rows, planRow{planKey: key})
		if i > 0 {
			put(&p.index, key, i)
		}
	}
	return i
}

// spell puts the faults that checkback knows in their usual order. Any other
// text stays as it is.
func (t *trial) spell(plan word) word {
	if plan == 0 {
		return 0
	}
	spelled, ok := t.plans.spelled[plan]
	if !ok {
		switch known, err := faults.ParsePlan(t.words.text(uint32(plan))); {
		case err != nil:
			spelled = plan
		case known != 0:
			spelled = t.word(known.String())
		}
		put(&t.plans.spelled, plan, spelled)
	}
	return spelled
}

func (t *trial) join(plan, fault word) word {
	if plan == 0 || fault == 0 {
		return t.spell(cmp.Or(plan, fault))
	}
	joined, ok := t.plans.joined[joining{plan, fault}]
	if !ok {
		names := strings.Split(t.words.text(uint32(plan))+"+"+t.words.text(uint32(fault)), "+")
		slices.Sort(names)
		joined = t.spell(t.word(strings.Join(slices.Compact(names), "+")))
		put(&t.plans.joined, joining{plan, fault}, joined)
	}
	return joined
}

// record counts a violation. The examples kept are those with the lowest ids,
// whatever the order of the events.
func (t *trial) record(row, id uint32, entity []byte, b breach) {
	r := &t.plans.rows[row]
	t.report.Violations[b.invariant]++
	put(&r.Broken, b.invariant, r.Broken[b.invariant]+1)
	f := Finding{Invariant: b.invariant, Topic: t.text(b.topic), ID: t.ids.text(id), Cause: b.cause}

	result := t.entities.of(string(entity))
	put(&result.Broken, b.invariant, result.Broken[b.invariant]+1)

	b.topic = 0
	c := r.causes[b]
	if c.n++; c.n == 1 || compareIDs(f.ID, c.example) < 0 {
		c.example = f.ID
	}
	put(&r.causes, b, c)

	examples := r.examples[f.Invariant]
	i, _ := slices.BinarySearchFunc(examples, f, func(a, b Finding) int {
		return cmp.Or(compareIDs(a.ID, b.ID), strings.Compare(a.Topic, b.Topic), strings.Compare(a.Cause, b.Cause))
	})
	if i < findingsPerPlan {
		examples = slices.Insert(examples, i, f)
		put(&r.examples, f.Invariant, examples[:min(len(examples), findingsPerPlan)])
	}
}

// compareIDs puts "9" before "10".
func compareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }

func (t *trial) reportPlans() {
	r, rows := t.report, t.plans.rows
	for fault, n := range t.plans.hits {
		text := t.words.text(uint32(fault))
		put(&r.Hits, text, r.Hits[text]+n)
	}
	for i := range rows {
		row := &rows[i]
		row.Plan, row.Outages = cmp.Or(t.words.text(uint32(row.plan)), "none"), t.outages.names(row.outages)
		for _, outage := range row.Outages {
			r.Hits[outage] += row.Fired * one(row.Plan != BurstPlan)
		}
		row.findCause()
	}
	slices.SortFunc(rows, func(a, b planRow) int {
		return cmp.Or(cmp.Compare(a.size(), b.size()), cmp.Compare(len(a.Outages), len(b.Outages)),
			strings.Compare(a.Plan, b.Plan), slices.Compare(a.Outages, b.Outages))
	})
	var kept [len(invariants)]int
	r.Plans = slices.Grow(r.Plans, len(rows))
	for i := range rows {
		row := &rows[i]
		r.Plans = append(r.Plans, row.PlanResult)
		for k := range invariants {
			for _, f := range row.examples[invariants[k].name] {
				if kept[k]++; kept[k] <= findingsPerInvariant {
					f.Plan, f.Outages = row.Plan, row.Outages
					r.Findings = append(r.Findings, f)
				}
			}
		}
	}
}

// size is the number of faults, outages included.
func (r *planRow) size() int {
	return one(r.plan != 0) + strings.Count(r.Plan, "+") + len(r.Outages)
}

// findCause picks the most common cause, of a business violation if there is one.
func (r *planRow) findCause() {
	var best breach
	for b, c := range r.causes {
		if r.Cause == "" || cmp.Or(
			cmp.Compare(one(b.invariant.Protocol()), one(best.invariant.Protocol())),
			cmp.Compare(r.causes[best].n, c.n),
			cmp.Compare(b.invariant.rank(), best.invariant.rank()),
			strings.Compare(b.cause, best.cause),
		) < 0 {
			best, r.Cause, r.Example = b, b.cause, c.example
		}
	}
}
