package history_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/checkback/checkback/oracles/history"
)

func ExampleRead() {
	const text = `{"t":"2026-01-31T15:04:05Z","kind":"end","id":1001,"decision":"COMMIT_MESSAGE"}`
	err := history.Read("orders.log", strings.NewReader(text), func(e *history.Event) {
		fmt.Println(e.Kind, e.ID, e.Decision)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: end 1001 commit
}
