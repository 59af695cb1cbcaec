//go:build stack

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/checkback/checkback/oracles"
)

// springTarget builds the Spring example and returns its target file.
var springTarget = sync.OnceValues(func() (string, error) {
	dir, err := filepath.Abs("../../examples/spring-orders")
	if err != nil {
		return "", err
	}
	mvn := exec.Command("mvn", "--batch-mode", "--quiet", "package")
	mvn.Dir = dir
	mvn.Env = append(os.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "+os.Getenv("MAVEN_OPTS"))
	if output, err := mvn.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s, which needs Maven and JDK 17 or later: %w\n%s", dir, err, output)
	}
	return filepath.Join(dir, "checkback.toml"), nil
})

// runSpring judges the Spring example with one of its listeners.
func runSpring(t *testing.T, listener string, want oracles.Verdict, args ...string) oracles.Summary {
	t.Helper()
	target, err := springTarget()
	check(t, err)
	t.Setenv("SPRING_PROFILES_ACTIVE", listener)
	run := launch(t, append(args, "--target", target)...)
	run.wait()
	s := run.summary()
	t.Logf("%s %v; %d committed, %d check-backs, %d duplicates", s.Verdict, s.Violations, s.Counts.Committed, s.Counts.Checks, s.Counts.Duplicates)
	if s.Verdict != want || (want == oracles.Fail && s.Violations[oracles.Lost] == 0) || s.Counts.Checks+len(s.Races) == 0 {
		t.Errorf("want the verdict %s after some check-backs or races, and lost messages if it is a failure", want)
	}
	return s
}

// Both listeners meet the plans under which the textbook one loses a message.
func TestStackSpring(t *testing.T) {
	doubtful := write(t, "doubtful-commits.toml", `rate = 20
duration = "1s"
[[plan]]
faults = "hold-commit+drop-end"
share = 0.05
[[plan]]
faults = "hold-begin+drop-end"
share = 0.05
[[plan]]
faults = "lose-commit-reply"
share = 0.05`)
	t.Run("bug", func(t *testing.T) { runSpring(t, "textbook", oracles.Fail, doubtful, "--seed", "1") })
	t.Run("fix", func(t *testing.T) {
		if s := runSpring(t, "fenced", oracles.Pass, doubtful, "--seed", "1"); s.Counts.Applied["order-closer"] == 0 {
			t.Error("no timer closed an order")
		}
	})
}

func TestCatalogueSpring(t *testing.T) {
	expect := func(name, listener, scenario string, want oracles.Verdict) {
		t.Run(name+"/"+scenario, func(t *testing.T) {
			eachSeed(t, func(t *testing.T, seed string) { runSpring(t, listener, want, scenario, "--seed", seed) })
		})
	}
	expect("bug", "textbook", "release", oracles.Fail)
	expect("fix", "fenced", "release", oracles.Pass)
	expect("fix", "fenced", "timeouts", oracles.Pass)
}
