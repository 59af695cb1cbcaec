package props

import (
	"math"

	"pgregory.net/rapid"

	"github.com/checkback/checkback/props/internal/suite"
)

// numberRange is where one case takes its ids, or its times: close to a few
// landmarks, so that values collide, tie and straddle boundaries.
type numberRange struct {
	landmarks []int64
	width     int64
}

func drawNumberRange(d suite.Dice) numberRange {
	r := numberRange{width: suite.Pick[int64](d, 1, 2, 4, 10, 40, 1000)}
	if d.Chance(60) {
		r.landmarks = append(r.landmarks, r.width)
	}
	for len(r.landmarks) == 0 || d.Chance(35) {
		r.landmarks = append(r.landmarks, d.Landmark())
	}
	return r
}

func (r numberRange) draw(d suite.Dice) int64 {
	return d.Near(suite.Pick(d, r.landmarks...), r.width)
}

// schedulerDraw is the state machine that writes a plan. Most of its values
// come from earlier steps, since that is where a scheduler has state.
type schedulerDraw struct {
	suite.Dice
	ids, times numberRange
	burstLimit int
	burstCalls int // left to spend
	added      []schedulerCall
	steps      []schedulerStep
}

func drawSchedulerPlan(t *rapid.T) schedulerPlan {
	d := suite.NewDice(t)
	g := &schedulerDraw{Dice: d, ids: drawNumberRange(d), times: drawNumberRange(d), burstLimit: d.BurstLimit()}
	g.burstCalls = 4 * g.burstLimit
	second := suite.Pick(d, 0, 0, 0, 0, 0, 2)
	if g.burstLimit >= suite.LargeBurst {
		g.addBurst(g.burstLimit)
	} else if g.burstLimit > 0 && d.Chance(60) {
		g.addBurst(g.Burst(g.burstLimit))
	}
	for range 1 + d.IntN(3) {
		d.Phase(
			suite.Action{Weight: 6, Do: g.add},
			suite.Action{Weight: 2, Do: g.addAgain},
			suite.Action{Weight: 2, Do: g.cancel},
			suite.Action{Weight: 1, Do: g.reschedule},
			suite.Action{Weight: 2, Do: g.drain},
			suite.Action{Weight: 1, Do: g.invalid},
			suite.Action{Weight: min(2, g.burstLimit), Do: g.burst},
			suite.Action{Weight: second, Do: g.onSecond},
		)
	}
	// Whatever was lost, kept or put out of order shows now.
	g.call(schedulerDrain, 0, math.MaxInt64)
	g.addAgain()
	g.call(schedulerDrain, 0, math.MaxInt64)
	g.add() // left pending, in case the next instance inherits it
	return schedulerPlan{Steps: g.steps}
}

func (g *schedulerDraw) call(op schedulerOp, id, time int64) {
	c := schedulerCall{op, id, time}
	g.steps = append(g.steps, schedulerStep{schedulerCall: c, n: 1})
	if op == schedulerAdd && id > 0 && time >= 0 {
		g.added = append(g.added, c)
	}
}

// earlier returns an Add that was made before, often a recent one.
func (g *schedulerDraw) earlier() schedulerCall {
	if len(g.added) == 0 {
		return schedulerCall{id: max(1, g.ids.draw(g.Dice)), time: g.times.draw(g.Dice)}
	}
	back := suite.Pick(g.Dice, 4, len(g.added))
	return suite.Pick(g.Dice, g.added[max(0, len(g.added)-back):]...)
}

func (g *schedulerDraw) id() int64 {
	if g.Chance(10) {
		return g.Alias(g.earlier().id)
	}
	return max(1, g.ids.draw(g.Dice))
}

func (g *schedulerDraw) time() int64 {
	switch n := g.IntN(100); {
	case n < 3:
		return suite.Pick[int64](g.Dice, 0, math.MaxInt64, g.Alias(g.earlier().time))
	case n < 35:
		return g.Near(g.earlier().time, 1)
	}
	return g.times.draw(g.Dice)
}

func (g *schedulerDraw) add() { g.call(schedulerAdd, g.id(), g.time()) }

func (g *schedulerDraw) addAgain() {
	c := g.earlier()
	g.call(schedulerAdd, c.id, suite.Pick(g.Dice, c.time, g.time(), g.time()))
}

func (g *schedulerDraw) cancel() {
	id := g.earlier().id
	g.call(schedulerCancel, suite.Pick(g.Dice, id, id, id, id, g.id(), g.Alias(id)), 0)
}

func (g *schedulerDraw) reschedule() {
	c := g.earlier()
	g.call(schedulerCancel, c.id, 0)
	g.call(schedulerAdd, c.id, suite.Pick(g.Dice, c.time, g.time(), g.time()))
}

func (g *schedulerDraw) drain() {
	g.call(suite.Pick(g.Dice, schedulerDrain, schedulerDrainAndWrite), 0, g.time())
}

// invalid makes a call that must be refused, with its other argument in use.
func (g *schedulerDraw) invalid() {
	c := g.earlier()
	negative := suite.Pick(g.Dice, -1, -1, math.MinInt64, -c.id, c.id|math.MinInt64, -max(1, g.Landmark()))
	switch g.IntN(5) {
	case 0:
		g.call(schedulerAdd, suite.Pick(g.Dice, 0, negative), c.time)
	case 1:
		g.call(schedulerAdd, c.id, negative)
	case 2:
		c.id = max(1, g.id())
		g.call(schedulerAdd, c.id, negative)
		g.added = append(g.added, c)
	case 3:
		g.call(schedulerCancel, suite.Pick(g.Dice, 0, negative), 0)
	default:
		g.call(schedulerDrain, 0, negative)
	}
}

func (g *schedulerDraw) onSecond() {
	suite.Pick(g.Dice, g.addAgain, g.addAgain, g.cancel, g.drain)()
	g.steps[len(g.steps)-1].second = true
}

func (g *schedulerDraw) burstStep(op schedulerOp, n int) schedulerStep {
	return schedulerStep{
		schedulerCall: schedulerCall{op, min(max(1, g.id()), math.MaxInt64-int64(n)), g.time()},
		n:             n,
		ids:           suite.Pick(g.Dice, suite.Rising, suite.Falling, suite.Scattered),
		times:         suite.Pick(g.Dice, suite.Same, suite.Rising, suite.Falling, suite.Scattered, suite.Scattered),
		timeStride:    suite.Pick[int64](g.Dice, 1, 1, 1, 7, 1000, 1<<32),
	}
}

func (g *schedulerDraw) emit(s schedulerStep) {
	if g.burstCalls <= 0 {
		return
	}
	g.burstCalls -= s.n
	g.steps = append(g.steps, s)
	if s.op == schedulerAdd {
		for _, i := range []int{0, g.IntN(s.n), g.IntN(s.n), s.n - 1} {
			g.added = append(g.added, s.at(s.ids.At(i, s.n), s.times.At(i, s.n)))
		}
	}
}

// addBurst adds many ids. It often cancels most of them, which is what starts a
// compaction, and may bring them back.
func (g *schedulerDraw) addBurst(n int) {
	s := g.burstStep(schedulerAdd, n)
	g.emit(s)
	switch g.IntN(10) {
	case 0, 1, 2:
		return
	case 3, 4:
		g.call(schedulerDrain, 0, s.at(0, int64(n)).time)
		return
	case 5:
		g.drain()
	}
	cancel := g.burstStep(schedulerCancel, max(1, n*suite.Pick(g.Dice, 30, 55, 80, 97, 97, 100)/100))
	cancel.id, cancel.time, cancel.times = s.id+g.Int64N(int64(s.n-cancel.n+1)), 0, suite.Same
	g.emit(cancel)
	if g.Chance(40) {
		s.time = suite.Pick(g.Dice, s.time, g.time())
		g.emit(s)
	}
}

func (g *schedulerDraw) burst() {
	n := g.Burst(g.burstLimit)
	switch g.IntN(5) {
	case 0, 1: // churn: garbage with few ids pending
		s := g.burstStep(schedulerAdd, n)
		s.undo = suite.Pick(g.Dice, schedulerCancel, schedulerCancel, schedulerCancel, schedulerDrain)
		s.ids = suite.Pick(g.Dice, s.ids, suite.Same)
		if s.undo == schedulerDrain {
			s.n = min(s.n, 300) // a simple scheduler scans all that is pending
		}
		g.emit(s)
		if g.Chance(50) { // the id comes back, due after all its dead copies
			last := s.at(0, int64(s.n)).time
			g.call(schedulerAdd, s.id, suite.Offset(last, 1))
			g.call(schedulerDrain, 0, last)
		}
	case 2: // a ticking clock
		s := g.burstStep(schedulerDrain, min(n, 20))
		s.id, s.ids, s.times = 0, suite.Same, suite.Rising
		g.emit(s)
	default:
		g.addBurst(n)
	}
}
