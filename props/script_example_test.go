package props_test

import (
	"fmt"
	"log"

	"github.com/checkback/checkback/props"
	"github.com/checkback/checkback/targets/flawed"
)

// The textbook listener meets a slow commit and a lost end request.
func ExamplePlay() {
	playback, err := props.Play("order a hold-commit+drop-end", props.Service{Policy: flawed.NullIsRollback})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(playback.Report.Verdict, playback.Report.Violations)
	for _, line := range playback.Log {
		fmt.Println(line)
	}
	// Output:
	// fail map[conflict:1 lost:1]
	//    0.000s  a    order placed
	//    0.001s  a    half 1 stored
	//    0.003s  a    transaction: not begun → open
	//    0.004s  a    fault: hold-commit
	//   30.000s  a    check-back 1 for half 1
	//   30.001s  a    the policy reads the log: no record
	//   30.002s  a    answer to check-back 1 for half 1: rollback
	//   30.002s  a    transaction: open → committed
	//   30.003s  a    fault: drop-end
	//   30.003s  a    the producer ends half 1: commit (dropped)
	//   30.003s       settled
}
