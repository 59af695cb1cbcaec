package props

import (
	"maps"
	"math"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/checkback/checkback/oracles/model"
	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
)

const lastVersion = math.MaxInt64

// groupFamilies are names that a careless key or sort would confuse.
var groupFamilies = [][]string{
	{"a", "b", "c", "d", "e", "f"},
	{"", "a", " ", "default"},
	{"a", "A", "B", "b"},
	{"a", "a ", " a", "a\x00", "a\n"},
	{"a", "a1", "a11", "aa", "b"},
	{"a", "a:", "a:1", "a/1", "a-1", "a|1", "a#1"},
	{"9", "10", "010", "1", "g9", "g10"},
	{"\u00e9", "e\u0301", "订单", "\uff5e", "\U0001f600", "\xff", "\xfe"},
	{strings.Repeat("x", 300) + "a", strings.Repeat("x", 300) + "b", "x"},
	// Pairs with the same Java, FNV-1a and CRC-32 hash.
	{"Aa", "BB"}, {"costarring", "liquid"}, {"plumless", "buckeroo"},
}

// bufferDraw is the state machine that writes a plan. It plays the plan on a
// model as it goes, to aim at the edges of the state that a buffer must have.
type bufferDraw struct {
	suite.Dice
	limits bufferLimits
	model  *model.OrderingBuffer
	steps  []bufferStep
	now    int64

	// The profile of this case.
	groups                   []string
	digestBase, digestStride uint64
	pace                     int64 // how far the clock may move in a step
	failing, jumping         int   // percent
	burstLimit               int
	burstCalls               int // left to spend
}

func drawBufferPlan(t *rapid.T) bufferPlan {
	g := newBufferDraw(suite.NewDice(t))
	if g.Chance(20) { // a restart, far into the groups' lives
		start := g.Near(g.Landmark(), 3)
		for _, name := range g.groups {
			g.call(bufferAdvance, name, uint64(start))
		}
	}
	if g.burstLimit >= suite.LargeBurst {
		g.burstOf(g.burstLimit)
	} else if g.burstLimit > 0 && g.Chance(60) {
		g.burst()
	}
	second := suite.Pick(g.Dice, 0, 0, 0, 0, 0, 2)
	for range 1 + g.IntN(3) {
		g.Phase(
			suite.Action{Weight: 4, Do: g.offerNext},
			suite.Action{Weight: 5, Do: g.offerLater},
			suite.Action{Weight: 2, Do: g.offerWaiting},
			suite.Action{Weight: 3, Do: g.offerOld},
			suite.Action{Weight: 1, Do: g.again},
			suite.Action{Weight: 2, Do: g.advance},
			suite.Action{Weight: 3, Do: g.overdue},
			suite.Action{Weight: 1, Do: g.forget},
			suite.Action{Weight: min(2, g.burstLimit), Do: g.burst},
			suite.Action{Weight: second, Do: g.onSecond},
		)
	}
	g.reveal()
	return bufferPlan{Setup: g.limits, Steps: g.steps}
}

func newBufferDraw(d suite.Dice) *bufferDraw {
	g := &bufferDraw{
		Dice:         d,
		digestBase:   suite.Pick(d, 0, 0, 1, math.MaxUint64, d.Uint64()),
		digestStride: suite.Pick(d, 0, 1, 1, d.Uint64()),
		pace:         suite.Pick[int64](d, 0, 1, 1, 3, 10, 1000),
		failing:      suite.Pick(d, 0, 10, 30, 60),
		jumping:      suite.Pick(d, 0, 0, 5, 25),
		burstLimit:   d.BurstLimit(),
		now:          suite.Pick(d, 0, 0, d.Near(d.Landmark(), 40)),
	}
	g.burstCalls = 3 * g.burstLimit
	family := slices.Clone(suite.Pick(d, groupFamilies...))
	d.Shuffle(len(family), func(i, j int) { family[i], family[j] = family[j], family[i] })
	g.groups = family[:min(len(family), suite.Pick(d, 1, 2, 2, 3, 4, 7))]

	roomy := g.burstLimit >= suite.LargeBurst && d.Chance(80)
	size := func() int {
		if roomy {
			return suite.Pick(d, math.MaxInt, 2*g.burstLimit, g.burstLimit-1)
		}
		if g.burstLimit > 0 && d.Chance(85) {
			return suite.Pick(d, math.MaxInt, 2*g.burstLimit, g.burstLimit, d.Burst(g.burstLimit))
		}
		return suite.Pick(d, 0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 8, 20, 100, math.MaxInt)
	}
	g.limits = bufferLimits{
		PerGroup: size(), Total: size(), Remember: suite.Pick(d, size(), size(), size(), d.IntN(4)),
		Wait: suite.Pick(d, 0, 1, 2, 5, 10, 30, 10*g.pace, d.Near(d.Landmark(), 1), d.Near(d.Landmark(), 1)),
	}
	g.model = model.NewOrderingBuffer(targets.Limits(g.limits))
	return g
}

// emit appends a step at the present time and plays it on the model.
func (g *bufferDraw) emit(s bufferStep) {
	if s.op == bufferOffer || s.op == bufferOverdue {
		s.now = g.now
		g.now = suite.Offset(s.end(), g.Int64N(g.pace+1))
	}
	g.steps = append(g.steps, s)
	if s.second {
		return
	}
	for c := range s.calls {
		// The results are of no use here: only the state is.
		switch log := (applyLog{fail: c.fail}); c.op {
		case bufferOffer:
			_, _ = g.model.Offer(c.Event, c.now, log.apply)
		case bufferAdvance:
			_ = g.model.Advance(c.Group, c.Version, log.apply)
		case bufferForget:
			g.model.Forget(c.Group)
		}
	}
}

// step returns a single call, with the usual digest of its version.
func (g *bufferDraw) step(op bufferOp, name string, version uint64) bufferStep {
	s := bufferStep{bufferCall: bufferCall{op: op}, n: 1}
	s.Group, s.Version = name, min(version, lastVersion)
	if op == bufferOffer {
		s.Digest = g.digestBase + (s.Version-1)*g.digestStride
	}
	if (op == bufferOffer || op == bufferAdvance) && g.Chance(g.failing) {
		group := g.model.Group(name)
		first := group.Next
		if op == bufferAdvance {
			first = max(first, version)
		}
		s.fail = first + uint64(suite.Pick(g.Dice, 0, 1, 1, 2, g.IntN(len(group.Waiting)+1)))
	}
	return s
}

func (g *bufferDraw) call(op bufferOp, name string, version uint64) {
	g.emit(g.step(op, name, version))
}

// group picks a group, often that of the last step.
func (g *bufferDraw) group() (string, *model.Group) {
	name := suite.Pick(g.Dice, g.groups...)
	if n := len(g.steps); n > 0 && g.steps[n-1].op != bufferOverdue && g.Chance(40) {
		name = g.steps[n-1].Group
	}
	return name, g.model.Group(name)
}

// waiter picks a waiting event, often the first in line, or else makes one up.
func (g *bufferDraw) waiter(group *model.Group) model.Waiter {
	if len(group.Waiting) == 0 {
		return model.Waiter{Event: targets.Event{Version: group.Next + 1}, Arrived: g.now}
	}
	versions := slices.Collect(maps.Keys(group.Waiting))
	if len(versions) > 32 || g.Chance(40) {
		return group.Waiting[suite.Pick(g.Dice, slices.Min, slices.Min, slices.Max[[]uint64])(versions)]
	}
	slices.Sort(versions)
	return group.Waiting[suite.Pick(g.Dice, versions...)]
}

// far returns a version that is nowhere near v, or only looks near.
func (g *bufferDraw) far(v uint64) uint64 {
	return uint64(suite.Pick(g.Dice, g.Near(g.Landmark(), 2), g.Alias(int64(min(v, lastVersion)))))
}

// offer offers an event with the given digest or, percent times, a like one.
func (g *bufferDraw) offer(s bufferStep, digest uint64, percent int) {
	if s.Digest = digest; g.Chance(percent) {
		s.Digest = suite.Pick(g.Dice, 0, digest+1, digest^1<<32, digest^1<<63, digest^1<<g.IntN(64), digest<<32|digest>>32, g.Uint64())
	}
	g.emit(s)
}

func (g *bufferDraw) offerNext() {
	name, group := g.group()
	s := g.step(bufferOffer, name, group.Next)
	g.offer(s, s.Digest, 15)
}

func (g *bufferDraw) offerLater() {
	name, group := g.group()
	version := group.Next + uint64(suite.Pick(g.Dice, 1, 1, 2, 3, 1+g.IntN(12), len(group.Waiting), 1+len(group.Waiting)))
	if g.Chance(g.jumping) {
		version = g.far(version - 1)
	}
	s := g.step(bufferOffer, name, version)
	g.offer(s, s.Digest, 15)
}

func (g *bufferDraw) offerWaiting() {
	name, group := g.group()
	w := g.waiter(group)
	g.offer(g.step(bufferOffer, name, w.Version), w.Digest, 35)
}

// offerOld offers a version below next, often at the edge of what is remembered.
func (g *bufferDraw) offerOld() {
	name, group := g.group()
	n := len(group.Applied)
	if n == 0 || g.Chance(25) {
		back := min(group.Next, uint64(1+g.IntN(4)))
		g.call(bufferOffer, name, suite.Pick(g.Dice, group.Next-back, group.Next-back, 0, 1, g.far(group.Next-back)%group.Next))
		return
	}
	oldest := max(0, n-g.limits.Remember)
	e := group.Applied[min(n-1, suite.Pick(g.Dice, max(0, oldest-1), oldest, n-1, g.IntN(n)))]
	g.offer(g.step(bufferOffer, name, e.Version), e.Digest, 30)
}

// again repeats an earlier step, as a redelivery does, whatever became of it.
func (g *bufferDraw) again() {
	if len(g.steps) == 0 {
		return
	}
	back := suite.Pick(g.Dice, 1, 4, len(g.steps))
	s := suite.Pick(g.Dice, g.steps[max(0, len(g.steps)-back):]...)
	s.fail = suite.Pick(g.Dice, 0, 0, s.fail)
	g.spend(s)
}

func (g *bufferDraw) advance() {
	name, group := g.group()
	w := g.waiter(group).Version
	next := suite.Pick(g.Dice, w, w, w+1, w-1, group.Next, group.Next-1, group.Next+1, group.Next+g.Uint64N(8), g.Uint64N(3))
	if g.Chance(g.jumping) {
		next = g.far(next)
	}
	g.call(bufferAdvance, name, next)
}

// overdue often asks just before an event is overdue, and just when it is.
func (g *bufferDraw) overdue() {
	if _, group := g.group(); g.Chance(50) {
		deadline := suite.Offset(g.waiter(group).Arrived, g.limits.Wait)
		if deadline > g.now && (deadline < math.MaxInt64 || g.Chance(10)) {
			g.now = deadline - 1
			g.call(bufferOverdue, "", 0)
			g.now = deadline
		}
	} else if g.Chance(g.jumping) {
		g.now = max(g.now, g.Near(g.Landmark(), 2))
	}
	g.call(bufferOverdue, "", 0)
}

func (g *bufferDraw) forget() {
	name, _ := g.group()
	g.call(bufferForget, name, 0)
}

func (g *bufferDraw) onSecond() {
	name, _ := g.group()
	s := g.step(suite.Pick(g.Dice, bufferOffer, bufferOffer, bufferAdvance, bufferOverdue, bufferForget), name, 1+g.Uint64N(3))
	s.second = true
	g.emit(s)
}

// reveal ends a plan with calls that bring hidden state to light: the room that
// is left, and every event that still waits.
func (g *bufferDraw) reveal() {
	g.overdue()
	if room := g.limits.Total - g.model.Waiting(); room < max(10, g.burstLimit) {
		s := g.step(bufferOffer, "spare", 2)
		s.n, s.groups = room+1, suite.Rising
		g.emit(s)
	}
	for _, name := range g.groups {
		g.offerOld()
		g.call(bufferAdvance, name, g.waiter(g.model.Group(name)).Version)
	}
	g.now = math.MaxInt64
	g.call(bufferOverdue, "", 0)
}
