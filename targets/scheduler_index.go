package targets

import (
	"math/bits"
	"math/rand/v2"
)

// timerIndex is a hash table of timers by id, with linear probing. Unlike a Go
// map it can shrink, and it usually touches one cache line per operation. Id 0
// marks a free slot, and at least two slots in three are free.
type timerIndex struct {
	slots []timer // a power of two of them
	count int
	seed  uint64 // random, so that no fixed set of ids collides
}

func newTimerIndex() timerIndex {
	x := timerIndex{seed: rand.Uint64()}
	x.resize()
	return x
}

// home is the slot where the search for id begins. Ids are often consecutive,
// so each four of them share a cache line.
func (x *timerIndex) home(id int64) int {
	const odd = 0x9e3779b97f4a7c15
	hi, lo := bits.Mul64(uint64(id)>>2^x.seed, odd)
	return (int((hi^lo)*odd>>32) ^ int(id&3)) & (len(x.slots) - 1)
}

// find returns the slot that holds id, or else the free slot where it belongs.
func (x *timerIndex) find(id int64) (slot int, ok bool) {
	for i := x.home(id); ; i = (i + 1) & (len(x.slots) - 1) {
		switch x.slots[i].id {
		case 0:
			return i, false
		case id:
			return i, true
		}
	}
}

// insert adds t unless its id is taken.
func (x *timerIndex) insert(t timer) bool {
	slot, taken := x.find(t.id)
	if taken {
		return false
	}
	x.slots[slot] = t
	x.count++
	if 3*x.count > len(x.slots) {
		x.resize()
	}
	return true
}

// remove frees a slot and moves back the timers that had probed past it, so
// that there are no tombstones.
func (x *timerIndex) remove(hole int) {
	mask := len(x.slots) - 1
	for i := (hole + 1) & mask; x.slots[i].id != 0; i = (i + 1) & mask {
		if (i-x.home(x.slots[i].id))&mask >= (i-hole)&mask {
			x.slots[hole] = x.slots[i]
			hole = i
		}
	}
	x.slots[hole] = timer{}
	x.count--
}

// resize moves the timers to the smallest table that is under a third full.
func (x *timerIndex) resize() {
	old := x.slots
	x.slots = make([]timer, max(8, 1<<bits.Len(uint(3*x.count))))
	for _, t := range old {
		if t.id != 0 {
			slot, _ := x.find(t.id)
			x.slots[slot] = t
		}
	}
}
