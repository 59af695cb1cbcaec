package load

import (
	"testing"
	"time"

	"github.com/checkback/checkback/load/internal/driver"
)

func TestShardsShareALoadExactly(t *testing.T) {
	for _, count := range []int{0, 2, 3, 100} {
		begun := map[int]int{}
		whole := driver.Load{Start: time.Unix(0, 0), Rate: 10, Count: count, Begin: func(i int, planned time.Time) driver.Operation {
			if begun[i]++; planned.Sub(time.UnixMilli(int64(100*i))).Abs() > time.Microsecond || i >= count {
				t.Errorf("operation %d of %d is planned for %s", i, count, planned)
			}
			return driver.Operation{}
		}}
		total := 0
		for index := range 3 {
			part := (&Shard{Index: index, Count: 3}).share(whole)
			for n := range part.Count {
				part.Begin(n, part.Start.Add(time.Duration(float64(n)/part.Rate*float64(time.Second))))
			}
			total += part.Count
		}
		if len(begun) != count || total != count {
			t.Errorf("of %d operations, %d were begun, %d times in all", count, len(begun), total)
		}
	}
}
