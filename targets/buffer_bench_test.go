package targets

import (
	"fmt"
	"math"
	"testing"
)

// BenchmarkOrderingBuffer measures one Offer and one Overdue. Every group has a
// gap open nearly all the time, and half of the events wait. With active=10 the
// traffic goes to ten of the groups, which shows the work alone; with active=all
// it goes round them all, which adds the cache misses of a large table.
func BenchmarkOrderingBuffer(b *testing.B) {
	for _, active := range []string{"10", "all"} {
		for _, groups := range []int{10, 1_000, 100_000} {
			b.Run(fmt.Sprintf("active=%s/groups=%d", active, groups), func(b *testing.B) {
				if active == "all" {
					offerAndOverdue(b, groups, groups)
				} else {
					offerAndOverdue(b, groups, 10)
				}
			})
		}
	}
}

func offerAndOverdue(b *testing.B, groups, active int) {
	buffer := NewOrderingBuffer(Limits{PerGroup: 8, Total: groups + 1, Remember: 4, Wait: math.MaxInt64})
	var now int64
	offer := func(group string, version uint64, want Outcome) {
		now++
		if got, err := buffer.Offer(Event{group, version, version}, now, applyNothing); got != want {
			b.Fatalf("Offer(%s, %d) = %v, %v; want %v", group, version, got, err, want)
		}
		if gaps := buffer.Overdue(now); len(gaps) > 0 {
			b.Fatalf("overdue: %v", gaps)
		}
	}
	names := make([]string, groups)
	for i := range names {
		names[i] = fmt.Sprintf("order-%06d", i)
		offer(names[i], 2, Buffered)
	}
	i, missing := 0, uint64(1)
	for b.Loop() {
		offer(names[i], missing, Applied)
		offer(names[i], missing+3, Buffered)
		if i++; i == active {
			i, missing = 0, missing+2
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(2*b.N), "ns/event")
}
