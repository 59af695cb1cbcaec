package targets

import "math/bits"

// timerHeap is a 4-ary min-heap by (due, id). The root sits at heapRoot, which
// puts the four children of any node in one cache line.
type timerHeap []timer

const heapRoot = 3

func newTimerHeap(capacity int) timerHeap {
	return make(timerHeap, heapRoot, heapRoot+capacity)
}

func heapParent(i int) int { return i/4 + 2 }
func heapChild(i int) int  { return 4*i - 8 }

// before is 1 if a comes before b, else 0. It subtracts (due, id) as one
// 128-bit number, because a branch here would be mispredicted half the time.
func before(a, b timer) int {
	_, borrow := bits.Sub64(uint64(a.id), uint64(b.id), 0)
	_, borrow = bits.Sub64(uint64(a.due), uint64(b.due), borrow)
	return int(borrow)
}

func (h *timerHeap) push(t timer) {
	*h = append(*h, t)
	h.raise(len(*h)-1, t)
}

// raise puts t in the hole at i, or as far above it as t belongs.
func (h timerHeap) raise(i int, t timer) {
	for i > heapRoot && before(t, h[heapParent(i)]) == 1 {
		h[i] = h[heapParent(i)]
		i = heapParent(i)
	}
	h[i] = t
}

// pop removes the root. It walks the hole down to a leaf and fills it with the
// last timer, which seldom has far to rise from there. Where the heap is too
// large for the cache it reads one level ahead, and returns what it read.
func (h *timerHeap) pop() (readAhead int64) {
	const cached = 1 << 13
	q := *h
	last := q[len(q)-1]
	hole := heapRoot
	for c := heapChild(hole); c+4 <= len(q); c = heapChild(hole) {
		if next := heapChild(c); next > cached && next+12 < len(q) {
			readAhead += q[next].id + q[next+4].id + q[next+8].id + q[next+12].id
		}
		four := (*[4]timer)(q[c:])
		left := before(four[1], four[0])
		right := 2 + before(four[3], four[2])
		least := left ^ (left^right)&-before(four[right&3], four[left&3])
		q[hole] = four[least&3]
		hole = c + least
	}
	if least := heapChild(hole); least < len(q) {
		for c := least + 1; c < len(q); c++ {
			if before(q[c], q[least]) == 1 {
				least = c
			}
		}
		q[hole] = q[least]
		hole = least
	}
	if hole < len(q)-1 {
		q.raise(hole, last)
	}
	*h = q[:len(q)-1]
	return readAhead
}
