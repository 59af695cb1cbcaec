package sim

import (
	"container/heap"
	"time"

	"github.com/checkback/checkback/oracles/history"
)

// clock jumps from one scheduled action to the next. Actions due at one instant
// run in the order they were scheduled.
type clock struct {
	now       history.Time
	scheduled uint64
	agenda    agenda
}

type action struct {
	at  history.Time
	seq uint64
	run func()
}

func (c *clock) after(d time.Duration, run func()) { c.at(c.now.Add(d), run) }

func (c *clock) at(t history.Time, run func()) {
	c.scheduled++
	// Append and Fix, since heap.Push would allocate for each action.
	c.agenda = append(c.agenda, action{max(t, c.now), c.scheduled, run})
	heap.Fix(&c.agenda, len(c.agenda)-1)
}

// next runs the earliest action, and reports whether there was one.
func (c *clock) next() bool {
	if len(c.agenda) == 0 {
		return false
	}
	first := c.agenda[0]
	heap.Pop(&c.agenda)
	c.now = first.at
	first.run()
	return true
}

func (c *clock) millis() int64 { return c.now.Sub(0).Milliseconds() }

// nextTick returns the first multiple of period after t.
func nextTick(t history.Time, period time.Duration) history.Time {
	return history.Time(0).Add(t.Sub(0).Truncate(period) + period)
}

type agenda []action

func (a *agenda) Len() int      { return len(*a) }
func (a *agenda) Swap(i, j int) { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *agenda) Push(x any)    { *a = append(*a, x.(action)) }
func (a *agenda) Pop() any      { *a = (*a)[:len(*a)-1]; return nil }

func (a *agenda) Less(i, j int) bool {
	x, y := &(*a)[i], &(*a)[j]
	return x.at < y.at || x.at == y.at && x.seq < y.seq
}
