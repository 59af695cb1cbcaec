package props

import "github.com/checkback/checkback/props/internal/suite"

func (g *bufferDraw) burst() {
	if g.burstCalls > 0 {
		g.burstOf(g.Burst(g.burstLimit))
	}
}

func (g *bufferDraw) burstOf(n int) {
	suite.Pick(g.Dice, g.longGap, g.longGap, g.longRun, g.manyGroups)(n)
}

// spend emits a step, unless it is a burst and the case has had enough of them.
func (g *bufferDraw) spend(s bufferStep) {
	if s.n > 1 {
		if g.burstCalls <= 0 {
			return
		}
		g.burstCalls -= s.n
	}
	g.emit(s)
}

// versionBurst offers n versions from first up, or the last n that there are.
func (g *bufferDraw) versionBurst(name string, first uint64, n int, order suite.Order) bufferStep {
	s := g.step(bufferOffer, name, min(first, lastVersion-uint64(n-1)))
	s.n, s.versions, s.digestStride, s.tick = n, order, g.digestStride, g.Int64N(2)
	return s
}

// longGap makes many events wait behind one, and most often frees them.
func (g *bufferDraw) longGap(n int) {
	name, group := g.group()
	g.spend(g.versionBurst(name, group.Next+1, n, suite.Pick(g.Dice, suite.Rising, suite.Falling, suite.Scattered)))
	switch g.IntN(5) {
	case 0, 1:
		g.call(bufferOffer, name, group.Next)
	case 2:
		g.call(bufferAdvance, name, group.Next+1)
	case 3:
		g.call(bufferAdvance, name, group.Next+uint64(suite.Pick(g.Dice, n, n+1, g.IntN(n))))
	}
}

// longRun applies many events in order, and often delivers them all again.
func (g *bufferDraw) longRun(n int) {
	name, group := g.group()
	s := g.versionBurst(name, group.Next, n, suite.Rising)
	s.fail = 0
	g.spend(s)
	if g.Chance(70) {
		g.spend(s)
	}
}

// manyGroups touches many groups, then comes back to them.
func (g *bufferDraw) manyGroups(n int) {
	name, _ := g.group()
	visit := func(op bufferOp, version uint64, n int) bufferStep {
		s := g.step(op, name, version)
		s.n, s.tick = n, g.Int64N(2)
		s.groups = suite.Pick(g.Dice, suite.Rising, suite.Falling, suite.Scattered)
		g.spend(s)
		return s
	}
	first := visit(bufferOffer, suite.Pick[uint64](g.Dice, 1, 1, 2, 2, 3), n)
	g.groups = append(g.groups, first.numbered(g.Int64N(int64(n))))
	if g.Chance(50) {
		g.overdue()
	}
	if g.Chance(70) {
		visit(suite.Pick(g.Dice, bufferOffer, bufferOffer, bufferOffer, bufferAdvance, bufferForget), 1+g.Uint64N(2), suite.Pick(g.Dice, n, 1+g.IntN(n)))
	}
}
