package suite

import (
	"math"
	"math/rand/v2"
	"strconv"

	"pgregory.net/rapid"
)

// Dice makes the choices that must be uniform. rapid's own draws favour small
// values, which suits sizes but skews weights.
type Dice struct {
	*rand.Rand
	t *rapid.T
}

var (
	anyBit     = rapid.Bool()
	anyNatural = rapid.Int64Min(0)
)

// NewDice returns dice whose seed is drawn from t.
func NewDice(t *rapid.T) Dice {
	var seed uint64
	for range 48 {
		if seed <<= 1; anyBit.Draw(t, "seed") {
			seed++
		}
	}
	return Dice{seedSource(seed), t}
}

// Pick returns one of the options. Repeat an option to give it weight.
func Pick[V any](d Dice, options ...V) V { return options[d.IntN(len(options))] }

// Chance is true percent times in a hundred.
func (d Dice) Chance(percent int) bool { return d.IntN(100) < percent }

// Action is one kind of step of a state machine.
type Action struct {
	Weight int
	Do     func()
}

// Phase runs one stretch of a rapid state machine. It leaves some actions out
// and doubles others, at random: many mistakes show only after a run of steps
// with nothing between them that happens to repair the state.
func (d Dice) Phase(actions ...Action) {
	machine := map[string]func(*rapid.T){}
	for _, a := range actions {
		do := func(*rapid.T) { a.Do() }
		for range a.Weight * Pick(d, 0, 1, 1, 2) {
			// rapid favours the first names, so they are random.
			machine[strconv.FormatUint(uint64(d.Uint32()), 36)] = do
		}
	}
	d.t.Repeat(machine)
}

// Landmark returns a number, not negative, near which mistakes gather: the
// limit of an integer or floating-point type, a unit of time, a real timestamp.
func (d Dice) Landmark() int64 {
	switch d.IntN(8) {
	case 0, 1:
		return math.MaxInt64
	case 2, 3:
		return Pick[int64](d, 1<<31, 1<<32, 1<<53, 1<<62)
	case 4:
		return 1 << d.IntN(63)
	case 5:
		return Pick[int64](d, 1<<8, 1<<16, 100, 1000, 60_000, 3_600_000, 86_400_000)
	case 6:
		return Pick[int64](d, 1_800_000_000, 1_800_000_000_000, 1_800_000_000_000_000_000)
	}
	return anyNatural.Draw(d.t, "landmark")
}

// Near returns a number, not negative, within width of n.
func (d Dice) Near(n, width int64) int64 {
	return Offset(n, d.Int64N(2*width+1)-width)
}

// Alias returns n with one bit flipped, so that a narrower type or a hash
// bucket cannot tell the two apart.
func (d Dice) Alias(n int64) int64 {
	return n ^ 1<<Pick(d, 8, 16, 31, 32, 32, 62, d.IntN(63))
}

// Burst returns a count up to limit: a small one, one next to a likely batch
// size, or limit itself.
func (d Dice) Burst(limit int) int {
	batch := Pick(d, 32, 64, 100, 128, 256, 256, 500, 512, 1024) + d.IntN(4) - 1
	return min(limit, Pick(d, 2+d.IntN(20), batch, limit))
}

// LargeBurst is the BurstLimit from which a case is about size. Such cases are
// few, so each should begin with a burst that large.
const LargeBurst = 1200

// BurstLimit returns the largest burst for one case: 0 for half of them, and
// thousands for a few, since those take most of the time.
func (d Dice) BurstLimit() int {
	switch n := d.IntN(200); {
	case n < 2:
		return 5000
	case n < 9:
		return LargeBurst
	case n < 30:
		return 300
	case n < 60:
		return 70
	case n < 100:
		return 20
	}
	return 0
}

// Offset returns n+delta for n >= 0, held within 0 and math.MaxInt64.
func Offset(n, delta int64) int64 {
	if delta > math.MaxInt64-n {
		return math.MaxInt64
	}
	return max(0, n+delta)
}
