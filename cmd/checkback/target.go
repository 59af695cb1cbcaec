package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/targets/orders"
)

// loadTarget returns the built-in target of that name, or else reads the file.
func loadTarget(nameOrPath string) (*scenario.Target, error) { return loadTargetFor(nameOrPath, "") }

// workloads has the built-in targets' workload for each need that their usual one does not meet.
var workloads = map[scenario.Kind]orders.Workload{scenario.Delayed: orders.Delayed, scenario.Ordered: orders.Ordered}

// loadTargetFor is loadTarget for a scenario that needs a kind of message.
func loadTargetFor(nameOrPath string, needs scenario.Kind) (*scenario.Target, error) {
	name := strings.ToLower(nameOrPath)
	if text, ok := workloads[needs].TargetFile(name); ok {
		return scenario.ParseTarget(name, ".", text)
	}
	if _, err := os.Stat(nameOrPath); errors.Is(err, fs.ErrNotExist) {
		var names []string
		for _, mode := range orders.Modes() {
			names = append(names, mode.Name)
		}
		return nil, fmt.Errorf("target %q is neither a file nor built in; the built-in ones are %s", nameOrPath, strings.Join(names, ", "))
	}
	return scenario.LoadTarget(nameOrPath)
}
