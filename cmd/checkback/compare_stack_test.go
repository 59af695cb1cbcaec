//go:build stack

package main

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"testing"
)

var (
	baseRuns  = flag.String("base-runs", "", "a `pattern` for the folders of five or more release runs of reference, in place of new ones")
	slowerRun = flag.String("slower-run", "", "the `folder` of a run with the slower listener, in place of a new one")
)

func TestCatalogueCompareFlagsOnlyTheSlowerListener(t *testing.T) {
	const runs = 5
	keep := *keepRuns
	if keep == "" {
		*keepRuns = t.TempDir() // the folders must outlive their subtests
		t.Cleanup(func() { *keepRuns = keep })
	}
	finish := func(name string, args ...string) (dir string) {
		passed := t.Run(name, func(t *testing.T) {
			run := launch(t, args...)
			if dir = run.dir; run.wait() != 0 {
				t.Fatalf("exit status %d", run.wait())
			}
		})
		if !passed {
			t.FailNow()
		}
		return dir
	}
	bases, err := filepath.Glob(*baseRuns)
	check(t, err)
	for seed := 1; *baseRuns == "" && seed <= runs; seed++ {
		bases = append(bases, finish(fmt.Sprint("seed", seed), "--seed", fmt.Sprint(seed)))
	}
	if len(bases) < runs {
		t.Fatalf("%s matches %d folders, not %d", *baseRuns, len(bases), runs)
	}
	slower := *slowerRun
	if slower == "" {
		slower = finish("slower", "--seed", "1", "--target", editedTarget(t, "[service.env]", "[service.env]\nORDERS_CHECK_DELAY = \"20ms\""))
	}

	page, flagged := filepath.Join(t.TempDir(), "compare.html"), regexp.MustCompile(`checkback_latency p1,.*REGRESSION`)
	for _, base := range bases {
		for _, next := range bases {
			if status, table, stderr := command(t, "compare", base, next, "--out", page); status != 0 {
				t.Errorf("%s against %s: exit status %d\n%s%s", next, base, status, table, stderr)
			}
		}
		status, table, stderr := command(t, "compare", base, slower, "--out", page)
		if t.Log(flagged.FindString(table)); status != 1 || !flagged.MatchString(table) {
			t.Errorf("the slower listener against %s: exit status %d\n%s%s", base, status, table, stderr)
		}
	}
}
