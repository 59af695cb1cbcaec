package shop

import (
	"cmp"
	"fmt"
	"slices"
)

// Timers holds the deadlines of a few unpaid orders, by id.
type Timers map[int64]int64

// Add sets a timer, unless id already has one.
func (t Timers) Add(id, due int64) error {
	if _, pending := t[id]; pending || id <= 0 || due < 0 {
		return fmt.Errorf("cannot set timer %d for %d", id, due)
	}
	t[id] = due
	return nil
}

// Cancel removes a timer, and reports whether it was pending.
func (t Timers) Cancel(id int64) bool {
	_, pending := t[id]
	delete(t, id)
	return pending
}

// Drain removes and returns the ids that are due, the earliest first.
func (t Timers) Drain(now int64) ([]int64, error) {
	if now < 0 {
		return nil, fmt.Errorf("the time %d is negative", now)
	}
	var ids []int64
	for id, due := range t {
		if due <= now {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b int64) int { return cmp.Or(cmp.Compare(t[a], t[b]), cmp.Compare(a, b)) })
	for _, id := range ids {
		delete(t, id)
	}
	return ids, nil
}
