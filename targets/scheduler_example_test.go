package targets_test

import (
	"fmt"

	"github.com/checkback/checkback/targets"
)

func ExampleNewScheduler() {
	s := targets.NewScheduler()
	fmt.Println(s.Add(3, 20), s.Add(2, 10), s.Add(1, 10))
	for _, now := range []int64{10, 19, 20} {
		ids, _ := s.Drain(now)
		fmt.Println(now, ids)
	}
	// Output:
	// <nil> <nil> <nil>
	// 10 [1 2]
	// 19 []
	// 20 [3]
}
