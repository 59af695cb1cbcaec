package targets_test

import (
	"fmt"

	"github.com/checkback/checkback/targets"
)

func ExampleNewOrderingBuffer() {
	b := targets.NewOrderingBuffer(targets.Limits{PerGroup: 100, Total: 10_000, Remember: 16, Wait: 30_000})
	apply := func(e targets.Event) error {
		fmt.Println("apply", e.Version)
		return nil
	}
	for _, version := range []uint64{3, 1, 2, 2} {
		outcome, _ := b.Offer(targets.Event{Group: "order-7", Version: version}, 0, apply)
		fmt.Println("offer", version, outcome)
	}
	// Output:
	// offer 3 Buffered
	// apply 1
	// offer 1 Applied
	// apply 2
	// apply 3
	// offer 2 Applied
	// offer 2 Duplicate
}
