package scenario

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/checkback/checkback/internal/faults"
)

// dealer spreads plans over a load, and lengthens it if their least numbers do not fit.
type dealer struct {
	sc      *Scenario
	maxHeld int
	length  time.Duration
	random  *rand.Rand
}

// card is one use of a plan.
type card struct {
	at       time.Duration
	plan     faults.Plan
	required bool
}

func (d *dealer) deal(all []demand) []assignment {
	var holding, plain []demand
	var least int
	for _, demand := range all {
		least += demand.least
		if demand.plan.Has(faults.Holds) {
			holding = append(holding, demand)
		} else {
			plain = append(plain, demand)
		}
	}
	d.lengthen(d.startOf(least))

	// Holds come first, as their times matter. They leave room for the others' least.
	room := operations(d.sc.Rate, d.length)
	for _, demand := range plain {
		room -= demand.least
	}
	ration(holding, float64(room), func(faults.Plan) float64 { return 1 })
	holds := d.dealHolds(holding)
	count := operations(d.sc.Rate, d.length)
	held := d.place(holds, count)

	ration(plain, float64(count-len(held)), func(faults.Plan) float64 { return 1 })
	return merge(held, d.place(d.spread(plain), count-len(held)))
}

// startOf is the planned start of operation i.
func (d *dealer) startOf(i int) time.Duration {
	return time.Duration(float64(i) / d.sc.Rate * float64(time.Second))
}

// lengthen makes the load at least as long as needed, in whole seconds.
func (d *dealer) lengthen(needed time.Duration) {
	if needed > d.length {
		d.length = (needed + time.Second - 1).Truncate(time.Second)
	}
}

// holdTime is about how long a plan keeps a database connection.
func (d *dealer) holdTime(plan faults.Plan) time.Duration {
	held := time.Duration((plan & faults.Holds).Len()) * d.sc.Broker.Chance()
	if plan.Has(faults.DropCheck) {
		held += d.sc.Broker.Round()
	}
	return held
}

// dealHolds times the holding plans so that at most maxHeld run at once.
func (d *dealer) dealHolds(holding []demand) []card {
	cost := func(plan faults.Plan) float64 { return d.holdTime(plan).Seconds() / float64(d.maxHeld) }
	var needed float64
	for _, demand := range holding {
		needed += float64(demand.least) * cost(demand.plan)
	}
	// The last holds may outlast the load.
	d.lengthen(time.Duration(needed*float64(time.Second)) - 2*d.sc.Broker.Chance())
	ration(holding, d.length.Seconds(), cost)

	var kept []card
	free := make([]time.Duration, d.maxHeld) // when each connection is next free, soonest first
	end := d.length
	for _, c := range d.spread(holding) {
		c.at = max(c.at, free[0])
		if c.at >= end && !c.required {
			continue
		}
		d.lengthen(c.at + 1)
		until := c.at + d.holdTime(c.plan)
		i, _ := slices.BinarySearch(free[1:], until)
		free = slices.Insert(free[1:], i, until)
		kept = append(kept, c)
	}
	return kept
}

// ration lowers the largest wants to one level, at which all fit the budget.
// No plan gets less than its least.
func ration(all []demand, budget float64, cost func(faults.Plan) float64) {
	capped := func(d demand, level int) int { return max(d.least, min(d.want, level)) }
	fits, exceeds := 0, maxOperations+1
	for exceeds-fits > 1 {
		level := (fits + exceeds) / 2
		var total float64
		for _, d := range all {
			total += float64(capped(d, level)) * cost(d.plan)
		}
		if total <= budget+1e-6 {
			fits = level
		} else {
			exceeds = level
		}
	}
	for i, d := range all {
		all[i].want = capped(d, fits)
	}
}

// spread returns cards in order of time. Each plan is spread evenly over the
// load, and so are all together.
func (d *dealer) spread(all []demand) []card {
	within := func(part, parts int) time.Duration {
		return time.Duration((float64(part) + d.random.Float64()) / float64(parts) * float64(d.length))
	}
	byTime := func(a, b card) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.plan, b.plan)) }
	var cards []card
	for _, demand := range all {
		for i := range demand.want {
			cards = append(cards, card{at: within(i, demand.want), plan: demand.plan, required: i < demand.least})
		}
	}
	slices.SortFunc(cards, byTime)
	last := map[faults.Plan]int{}
	for i := range cards {
		cards[i].at = within(i, len(cards))
		last[cards[i].plan] = i
	}
	// An outage can fail an operation before its faults fire, so a plan with few
	// cards gets its last one afterwards.
	if calm := d.calm(); calm < d.length {
		for _, demand := range all {
			if c := &cards[last[demand.plan]]; c.at < calm {
				c.at = calm + time.Duration(d.random.Int64N(int64(d.length-calm)))
			}
		}
		slices.SortFunc(cards, byTime)
	}
	return cards
}

// calm is a moment after the last outage has ended.
func (d *dealer) calm() time.Duration {
	var calm time.Duration
	for _, o := range d.sc.Outages {
		calm = max(calm, o.End()+250*time.Millisecond)
	}
	return calm
}

// place gives each card its own slot, as near to its time as there is room.
func (d *dealer) place(cards []card, slots int) []assignment {
	placed := make([]assignment, len(cards))
	next := 0
	for i, c := range cards {
		slot := int(float64(c.at) / float64(d.length) * float64(slots))
		slot = min(max(slot, next), slots-(len(cards)-i))
		placed[i], next = assignment{int32(slot), c.plan}, slot+1
	}
	return placed
}

// merge joins two assignments, of which the second counts only the operations
// that the first leaves free.
func merge(first, second []assignment) []assignment {
	all := make([]assignment, 0, len(first)+len(second))
	passed := 0
	for _, a := range second {
		for passed < len(first) && first[passed].index <= a.index+int32(passed) {
			all = append(all, first[passed])
			passed++
		}
		all = append(all, assignment{a.index + int32(passed), a.plan})
	}
	return append(all, first[passed:]...)
}
