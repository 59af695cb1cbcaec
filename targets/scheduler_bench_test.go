package targets

import (
	"container/heap"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
)

// BenchmarkScheduler measures one Add and one Drain of one id, with a steady
// number pending. Ids are consecutive. Due times come in order, as with a fixed
// delay, or shuffled.
func BenchmarkScheduler(b *testing.B) {
	for _, pending := range []int{1_000, 1_000_000} {
		for _, order := range []string{"shuffled", "in-order"} {
			offsets := make([]int, pending)
			for i := range offsets {
				offsets[i] = i
			}
			if order == "shuffled" {
				offsets = rand.New(rand.NewPCG(1, 1)).Perm(pending)
			}
			name := fmt.Sprintf("pending=%d/due=%s/impl=", pending, order)
			b.Run(name+"reference", func(b *testing.B) { addAndDrain(b, NewScheduler(), offsets) })
			b.Run(name+"container-heap", func(b *testing.B) {
				addAndDrain(b, &plainScheduler{byID: map[int64]*plainTimer{}}, offsets)
			})
		}
	}
}

// addAndDrain fills the next len(offsets) ticks while it drains the present ones.
func addAndDrain(b *testing.B, s Scheduler, offsets []int) {
	var id, base int64
	var i int
	add := func() {
		id++
		if err := s.Add(id, base+int64(offsets[i])); err != nil {
			b.Fatal(err)
		}
		if i++; i == len(offsets) {
			i, base = 0, base+int64(len(offsets))
		}
	}
	for range offsets {
		add()
	}
	b.ReportAllocs()
	for now := int64(0); b.Loop(); now++ {
		add()
		if ids, err := s.Drain(now); len(ids) != 1 {
			b.Fatalf("Drain(%d) = %v, %v; want one id", now, ids, err)
		}
	}
}

// plainScheduler is the usual way to keep the same promises: container/heap, a
// map for Cancel, and a mutex.
type plainScheduler struct {
	mu    sync.Mutex
	queue plainQueue
	byID  map[int64]*plainTimer
}

type plainTimer struct {
	id, due int64
	index   int
}

func (s *plainScheduler) Add(id, due int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id <= 0 || due < 0 || s.byID[id] != nil {
		return errors.New("refused")
	}
	t := &plainTimer{id: id, due: due}
	s.byID[id] = t
	heap.Push(&s.queue, t)
	return nil
}

func (s *plainScheduler) Cancel(id int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, ok := s.byID[id]
	if ok {
		heap.Remove(&s.queue, t.index)
		delete(s.byID, id)
	}
	return ok
}

func (s *plainScheduler) Drain(now int64) ([]int64, error) {
	if now < 0 {
		return nil, errors.New("refused")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var ids []int64
	for len(s.queue) > 0 && s.queue[0].due <= now {
		t := heap.Pop(&s.queue).(*plainTimer)
		delete(s.byID, t.id)
		ids = append(ids, t.id)
	}
	return ids, nil
}

type plainQueue []*plainTimer

func (q plainQueue) Len() int { return len(q) }

func (q plainQueue) Less(i, j int) bool {
	return q[i].due < q[j].due || q[i].due == q[j].due && q[i].id < q[j].id
}

func (q plainQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *plainQueue) Push(x any) {
	t := x.(*plainTimer)
	t.index = len(*q)
	*q = append(*q, t)
}

func (q *plainQueue) Pop() any {
	last := len(*q) - 1
	t := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return t
}
