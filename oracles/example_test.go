package oracles_test

import (
	"fmt"
	"log"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

func ExampleJudge() {
	judge := oracles.NewJudge()
	if err := history.ReadFile("history/testdata/format1.jsonl", judge.Add); err != nil {
		log.Fatal(err)
	}
	report := judge.Report()
	fmt.Println(report.Verdict, report.Violations)
	for _, f := range report.Findings {
		fmt.Printf("%s, with %s: %s\n", f.ID, f.Plan, f.Cause)
	}
	// Output:
	// fail map[lost:1]
	// 1002, with hold-commit+drop-end: a check-back was answered with rollback while the transaction could still commit, and it did
}
