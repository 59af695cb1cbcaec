package results_test

import (
	"fmt"
	"log"
	"os"

	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results"
)

func Example() {
	dir, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Fatal(err)
	}
	folder, err := results.Create(dir)
	if err != nil {
		log.Fatal(err)
	}
	folder.Record(history.Event{T: 1000, Kind: history.Half, ID: "order-1"})
	folder.Record(history.Event{T: 2000, Kind: history.Local, ID: "order-1", Outcome: history.RolledBack})
	folder.Record(history.Event{T: 3000, Kind: history.Deliver, ID: "order-1"})
	if err := folder.Close(); err != nil {
		log.Fatal(err)
	}
	report, err := results.Write(dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Verdict, report.Violations)
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	// Output: fail map[phantom:1]
}
