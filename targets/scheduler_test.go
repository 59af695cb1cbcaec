package targets

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
)

func mustAdd(t *testing.T, s Scheduler, id, due int64) {
	t.Helper()
	if err := s.Add(id, due); err != nil {
		t.Error(err)
	}
}

func mustDrain(t *testing.T, s Scheduler, now int64, want ...int64) {
	t.Helper()
	if got, err := s.Drain(now); err != nil || !slices.Equal(got, want) {
		t.Errorf("Drain(%d) = %v, %v; want %v", now, got, err, want)
	}
}

func TestSchedulerBoundaries(t *testing.T) {
	s := NewScheduler()
	mustAdd(t, s, 1, 50)
	if err := s.Add(1, 40); !errors.Is(err, ErrPending) {
		t.Errorf("a second Add = %v, want ErrPending", err)
	}
	mustDrain(t, s, 49)
	mustDrain(t, s, 50, 1)

	mustAdd(t, s, 1, 20)
	if !s.Cancel(1) {
		t.Error("Cancel of a pending id = false")
	}
	mustDrain(t, s, 30)

	mustAdd(t, s, math.MaxInt64, math.MaxInt64)
	mustDrain(t, s, math.MaxInt64-1)
	mustDrain(t, s, math.MaxInt64, math.MaxInt64)
}

func TestSchedulerMemoryFollowsPending(t *testing.T) {
	const n = 20_000
	s := NewScheduler().(*scheduler)
	check := func(after string, id int64) {
		t.Helper()
		if held := cap(s.queue) + cap(s.pending.slots); held > 32*s.pending.count+1024 {
			t.Fatalf("after %s of id %d: room for %d timers, with %d pending", after, id, held, s.pending.count)
		}
	}
	for id := int64(1); id <= n; id++ {
		mustAdd(t, s, id, math.MaxInt64)
		s.Cancel(id)
		check("add and cancel", id)
	}
	for name, remove := range map[string]func(int64){
		"cancel": func(id int64) { s.Cancel(id) },
		"drain":  func(id int64) { mustDrain(t, s, id, id) },
	} {
		for id := int64(1); id <= n; id++ {
			mustAdd(t, s, id, id)
		}
		for id := int64(1); id <= n; id++ {
			remove(id)
			check(name, id)
		}
	}
}

func TestSchedulerHandsOutEachIDOnceUnderConcurrency(t *testing.T) {
	const workers, each = 4, 2000
	s := NewScheduler()
	taken := make([][]int64, workers)
	var wg sync.WaitGroup
	for w := range int64(workers) {
		wg.Go(func() {
			for id := w*each + 1; id <= (w+1)*each; id++ {
				mustAdd(t, s, id, id%100)
				if id%3 == 0 && s.Cancel(id) {
					taken[w] = append(taken[w], id)
				}
				ids, _ := s.Drain(id % 90)
				taken[w] = append(taken[w], ids...)
			}
		})
	}
	wg.Wait()
	rest, _ := s.Drain(100)
	all := append(slices.Concat(taken...), rest...)
	slices.Sort(all)
	if total, distinct := len(all), len(slices.Compact(all)); total != workers*each || distinct != total {
		t.Errorf("%d ids were drained or cancelled, %d of them distinct; want %d", total, distinct, workers*each)
	}
}
