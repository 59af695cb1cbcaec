package suite

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// String tells the failure: the promise, the steps, and what went wrong.
func (f *Failure[C, S]) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Broken promise: %s\n", f.Promise)
	if _, empty := any(f.Setup).(struct{}); !empty {
		fmt.Fprintf(&b, "Setup: %v\n", f.Setup)
	}
	fmt.Fprintf(&b, "Steps (%d):\n", len(f.Steps))
	for i, step := range f.Steps {
		fmt.Fprintf(&b, "%3d. %v\n", i+1, step)
	}
	if len(f.Log) > 0 {
		fmt.Fprintf(&b, "Log:\n  %s\n", strings.Join(abridged(f.Log), "\n  "))
	}
	fmt.Fprintf(&b, "What went wrong:\n  %s\n", strings.ReplaceAll(f.Detail, "\n", "\n  "))
	return b.String()
}

// abridged leaves out the middle of a log that is too long to read.
func abridged(log []string) []string {
	const keep = 100
	if len(log) <= 3*keep {
		return log
	}
	return slices.Concat(log[:keep], []string{fmt.Sprintf("… %d lines left out …", len(log)-2*keep)}, log[len(log)-keep:])
}

// replayCommand is the shell command that runs one test again with the same plans.
func replayCommand(test string, seed uint64) string {
	levels := strings.Split(test, "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	pattern := strings.ReplaceAll(strings.Join(levels, "/"), "'", `'\''`)
	command := fmt.Sprintf("go test -run '%s' -rapid.seed=%d", pattern, seed)
	for _, name := range []string{"checks", "steps"} {
		if n, chosen := rapidFlag[int](name); chosen {
			command += fmt.Sprintf(" -rapid.%s=%d", name, n)
		}
	}
	if testing.Short() {
		command += " -short"
	}
	return command
}

// coverage lists how many cases hit each label, the declared ones first.
func coverage(cases int, seed uint64, labels []string, covered map[string]int) string {
	labels = slices.Clone(labels)
	for _, label := range slices.Sorted(maps.Keys(covered)) {
		if !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	var b strings.Builder
	fmt.Fprintf(&b, "passed %d cases (-rapid.seed=%d). Cases with:", cases, seed)
	for _, label := range labels {
		fmt.Fprintf(&b, "\n%7d  %s", covered[label], label)
	}
	return b.String()
}
