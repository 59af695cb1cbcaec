package model

import (
	"cmp"
	"errors"
	"slices"
)

// Scheduler is the model of [targets.Scheduler]: the due time of each pending id.
type Scheduler map[int64]int64

// Add makes id pending.
func (s Scheduler) Add(id, due int64) error {
	_, pending := s[id]
	switch {
	case id <= 0:
		return errors.New("the id is not positive")
	case due < 0:
		return errors.New("the due time is negative")
	case pending:
		return errors.New("the id is pending")
	}
	s[id] = due
	return nil
}

// Cancel removes id and reports whether it was pending.
func (s Scheduler) Cancel(id int64) bool {
	_, pending := s[id]
	delete(s, id)
	return pending
}

// Drain removes and returns the ids that are due, by due time and then id.
func (s Scheduler) Drain(now int64) ([]int64, error) {
	if now < 0 {
		return nil, errors.New("the time is negative")
	}
	var ids []int64
	for id, due := range s {
		if due <= now {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b int64) int { return cmp.Or(cmp.Compare(s[a], s[b]), cmp.Compare(a, b)) })
	for _, id := range ids {
		delete(s, id)
	}
	return ids, nil
}
