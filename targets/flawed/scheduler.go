package flawed

import (
	"cmp"
	"container/heap"
	"errors"
	"maps"
	"slices"

	"github.com/checkback/checkback/targets"
)

// Structure is a scheduler or an ordering buffer with one mistake.
type Structure[Build any] struct {
	Name  string
	Build Build
}

// Schedulers returns the flawed schedulers.
func Schedulers() []Structure[func() targets.Scheduler] {
	var table []Structure[func() targets.Scheduler]
	for _, flaw := range schedulerFlaws {
		table = append(table, Structure[func() targets.Scheduler]{flaw, buildScheduler(flaw)})
	}
	return table
}

// schedulerFlaws names the branches below that make the scheduler wrong.
var schedulerFlaws = []string{
	"id-zero-allowed", "int32-id", "refused-add-takes-id", "refused-add-moves-due", "due-clamped-to-clock",
	"lock-kept-on-error", "cancel-always-true", "tombstone-by-id", "compaction-breaks-heap",
	"clock-clamped", "strictly-before", "now-plus-one-overflows", "drain-cap-64", "drain-cap-1000",
	"drained-id-stays-taken", "reused-result", "peek-at-empty", "ties-unordered", "float64-due",
	"int32-comparator", "shared-state",
}

// scheduler is an ordinary heap with lazy cancellation. It is correct if flaw is "".
type scheduler struct {
	flaw    string
	lock    chan struct{}
	queue   []*timer
	pending map[int64]*timer
	clock   int64
	result  []int64
}

type timer struct{ id, due int64 }

func buildScheduler(flaw string) func() targets.Scheduler {
	shared := map[int64]*timer{}
	return func() targets.Scheduler {
		s := &scheduler{flaw: flaw, lock: make(chan struct{}, 1), pending: map[int64]*timer{}}
		if flaw == "shared-state" {
			clear(shared)
			s.pending = shared
		}
		return s
	}
}

func (s *scheduler) key(id int64) int64 {
	if s.flaw == "int32-id" {
		return int64(int32(id))
	}
	return id
}

func (s *scheduler) Add(id, due int64) error {
	if id < 0 || id == 0 && s.flaw != "id-zero-allowed" {
		return errors.New("bad id")
	}
	if old := s.pending[s.key(id)]; old != nil {
		if s.flaw == "refused-add-moves-due" {
			old.due = due
		}
		return errors.New("already pending")
	}
	t := &timer{id, due}
	if due < 0 {
		if s.flaw == "refused-add-takes-id" {
			s.pending[s.key(id)] = t
		}
		return errors.New("bad due time")
	}
	if s.flaw == "due-clamped-to-clock" {
		t.due = max(due, s.clock)
	}
	s.pending[s.key(id)] = t
	heap.Push(s, t)
	return nil
}

func (s *scheduler) Cancel(id int64) bool {
	was := s.pending[s.key(id)] != nil
	delete(s.pending, s.key(id))
	if len(s.queue) > 2*len(s.pending)+100 {
		if s.flaw == "compaction-breaks-heap" {
			s.queue = slices.DeleteFunc(s.queue, func(t *timer) bool { return !s.live(t) })
		} else {
			s.queue = slices.SortedFunc(maps.Values(s.pending), s.compare)
		}
	}
	return was || s.flaw == "cancel-always-true"
}

func (s *scheduler) live(t *timer) bool {
	if s.flaw == "tombstone-by-id" {
		return s.pending[s.key(t.id)] != nil
	}
	return s.pending[s.key(t.id)] == t
}

func (s *scheduler) Drain(now int64) ([]int64, error) {
	s.lock <- struct{}{}
	if now >= 0 || s.flaw != "lock-kept-on-error" {
		defer func() { <-s.lock }()
	}
	if now < 0 {
		return nil, errors.New("bad time")
	}
	s.clock = max(s.clock, now)
	var ids []int64
	switch s.flaw {
	case "clock-clamped":
		now = s.clock
	case "reused-result":
		ids = s.result[:0]
	}
	for s.more(now, len(ids)) {
		if t := heap.Pop(s).(*timer); s.live(t) {
			ids = append(ids, t.id)
			if s.flaw != "drained-id-stays-taken" {
				delete(s.pending, s.key(t.id))
			}
		}
	}
	s.result = ids
	return ids, nil
}

// more reports whether a drain that has found so many ids goes on.
func (s *scheduler) more(now int64, found int) bool {
	if len(s.queue) == 0 && s.flaw != "peek-at-empty" {
		return false
	}
	due := s.queue[0].due
	switch s.flaw {
	case "strictly-before":
		return due < now
	case "now-plus-one-overflows":
		return due < now+1
	case "drain-cap-64":
		return due <= now && found < 64
	case "drain-cap-1000":
		return due <= now && found < 1000
	}
	return due <= now
}

func (s *scheduler) compare(a, b *timer) int {
	switch s.flaw {
	case "ties-unordered":
		return cmp.Compare(a.due, b.due)
	case "float64-due":
		return cmp.Or(cmp.Compare(float64(a.due), float64(b.due)), cmp.Compare(a.id, b.id))
	case "int32-comparator":
		return int(int32(cmp.Or(a.due-b.due, a.id-b.id)))
	}
	return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id))
}

func (s *scheduler) Len() int           { return len(s.queue) }
func (s *scheduler) Less(i, j int) bool { return s.compare(s.queue[i], s.queue[j]) < 0 }
func (s *scheduler) Swap(i, j int)      { s.queue[i], s.queue[j] = s.queue[j], s.queue[i] }
func (s *scheduler) Push(t any)         { s.queue = append(s.queue, t.(*timer)) }

func (s *scheduler) Pop() any {
	t := s.queue[len(s.queue)-1]
	s.queue = s.queue[:len(s.queue)-1]
	return t
}
