package scenario_test

import (
	"fmt"
	"log"
	"time"

	"github.com/checkback/checkback/load/scenario"
)

func ExampleScenario_Adjust() {
	sc, err := scenario.LoadScenario("release")
	if err != nil {
		log.Fatal(err)
	}
	err = sc.Adjust(scenario.Overrides{Duration: 10 * time.Second, Plan: "hold-commit+drop-end", KeepOutages: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sc.Plans, sc.Outages)
	// Output: [{hold-commit+drop-end 0.05}] [refuse-mysql at 5s for 2s]
}
