package targets

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Scheduler holds ids until they are due. An error changes nothing. An id is
// free again once it is drained or cancelled. Time may go back, and is not
// clamped. The interface promises neither concurrency nor re-entrancy.
type Scheduler interface {
	// Add makes id pending. It fails unless id > 0, due >= 0 and id is not
	// already pending.
	Add(id, due int64) error
	// Cancel removes id and reports whether it was pending.
	Cancel(id int64) bool
	// Drain removes and returns all ids with due <= now, ordered by (due, id).
	// It fails if now < 0. The caller owns the slice; nil equals empty.
	Drain(now int64) ([]int64, error)
}

// ErrPending is wrapped by the reference Scheduler's error for an id that is
// already pending.
var ErrPending = errors.New("already pending")

// NewScheduler returns the reference Scheduler. It is safe for concurrent use,
// and its memory follows the number of pending ids, down as well as up. Add and
// each drained id cost O(log n), Cancel O(1), all amortized.
func NewScheduler() Scheduler {
	return &scheduler{pending: newTimerIndex(), queue: newTimerHeap(0)}
}

// timer is a pending id. Neither field is negative.
type timer struct{ due, id int64 }

// scheduler cancels lazily: pending is the truth, and a queued timer counts
// only while pending holds the same id with the same due time. If an id comes
// back with its old due time, the first copy to be drained retires the other.
type scheduler struct {
	mu      sync.Mutex
	pending timerIndex
	queue   timerHeap
	spare   []int64 // unused room for the results of Drain

	// readAhead keeps the compiler from dropping loads whose only purpose is to
	// make cache misses overlap. Go has no prefetch instruction.
	readAhead int64
}

func (s *scheduler) Add(id, due int64) error {
	if id <= 0 {
		return fmt.Errorf("add id %d: an id must be positive", id)
	}
	if due < 0 {
		return fmt.Errorf("add id %d: due time %d is negative", id, due)
	}
	s.mu.Lock()
	added := s.pending.insert(timer{due, id})
	if added {
		s.queue.push(timer{due, id})
	}
	s.mu.Unlock()
	if !added {
		return fmt.Errorf("add id %d: %w", id, ErrPending)
	}
	return nil
}

func (s *scheduler) Cancel(id int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot, ok := s.pending.find(id)
	if ok {
		s.pending.remove(slot)
		s.release()
	}
	return ok
}

func (s *scheduler) Drain(now int64) ([]int64, error) {
	if now < 0 {
		return nil, fmt.Errorf("drain: time %d is negative", now)
	}
	s.mu.Lock()
	if len(s.spare) == 0 {
		s.spare = make([]int64, 32)
	}
	ids := s.spare[:0]
	for len(s.queue) > heapRoot && s.queue[heapRoot].due <= now {
		t := s.queue[heapRoot]
		if slot, ok := s.pending.find(t.id); ok && s.pending.slots[slot] == t {
			s.pending.remove(slot)
			ids = append(ids, t.id)
		}
		s.readAhead = s.queue.pop()
	}
	// Small results share an allocation, but never an element or its capacity.
	s.spare = s.spare[min(len(ids), len(s.spare)):]
	s.release()
	s.mu.Unlock()
	return slices.Clip(ids), nil
}

// release rebuilds both structures once cancelled timers or empty space
// dominate. The removals since the last rebuild pay for it.
func (s *scheduler) release() {
	const slack = 256
	if n := s.pending.count; len(s.queue) > 2*n+slack || len(s.pending.slots) > 16*n+slack {
		s.rebuild()
	}
}

func (s *scheduler) rebuild() {
	s.pending.resize()
	s.queue = newTimerHeap(s.pending.count)
	for _, t := range s.pending.slots {
		if t.id != 0 {
			s.queue.push(t)
		}
	}
}
