package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportAndCompareOnBareHistories(t *testing.T) {
	const lost = `{"t":1,"kind":"half","id":"a"}` + "\n" + `{"t":2,"kind":"local","id":"a","outcome":"committed"}` + "\n" + `{"t":9,"kind":"settled"}` + "\n"
	good, bad := write(t, "good.jsonl", lost+`{"t":4,"kind":"deliver","id":"a"}`+"\n"), write(t, "bad.jsonl", lost)
	delivery := write(t, "consumer.jsonl", `{"t":4,"kind":"deliver","id":"a"}`+"\n")
	run := filepath.Dir(write(t, "history.jsonl.zst", lost))
	for _, c := range []struct {
		args          []string
		status        int
		printed, file string
	}{
		{[]string{"report", good}, 0, "PASS", filepath.Join(filepath.Dir(good), "good-report", "report.html")},
		{[]string{"report", good, "--threshold", "visibility.max<=1ms"}, 1, "a threshold was missed", ""},
		{[]string{"report", run}, 1, "1 lost", filepath.Join(run, "junit.xml")},
		{[]string{"report", run, "--threshold", "discards<=0"}, exitError, "--out", ""},
		{[]string{"report", good, "--out", run}, exitError, "holds another run", ""},
		{[]string{"verify", good, "--threshold", "visibility.p99<=1s"}, 2, "too few samples", ""},
		{[]string{"verify", good, "--threshold", "visibility.p99<=1"}, exitError, "with its unit", ""},
		{[]string{"run", "--threshold", "drian<=1s"}, exitError, `"drian"`, ""},
		{[]string{"compare", good, good}, 0, "NO WORSE", ""},
		{[]string{"compare", good, bad}, 1, "NEW VIOLATION", filepath.Join(filepath.Dir(bad), "compare.html")},
		{[]string{"compare", good, bad, "--out", good}, exitError, "never overwritten", ""},
		{[]string{"compare", good, bad, "--out", filepath.Join(run, "new", "c.html")}, 1, "Page:", filepath.Join(run, "new", "c.html")},
		{[]string{"compare", bad, write(t, "empty.jsonl", "")}, 2, "not seen", ""},
		{[]string{"compare", good}, exitError, "usage: checkback compare BASE NEW", ""},
		{[]string{"report", bad, delivery}, exitError, "--out", ""},
		{[]string{"report", bad, delivery, "--out", filepath.Join(run, "both")}, 0, "PASS", filepath.Join(run, "both", "report.html")},
		{[]string{"verify", "red\x1b[31m"}, exitError, `red\x1b[31m`, ""},
		{[]string{"--version"}, 0, "checkback version ", ""},
		{[]string{"completion", "bash"}, 0, "complete ", ""},
		{[]string{"__complete", "run", "rel"}, 0, "release\t", ""},
		{[]string{"__complete", "run", "--target", ""}, 0, "null-is-rollback", ""},
		{[]string{"__complete", "run", "--timers", ""}, 0, "production", ""},
	} {
		status, stdout, stderr := command(t, c.args...)
		if status != c.status || !strings.Contains(stdout+stderr, c.printed) {
			t.Errorf("%q: exit status %d, want %d and %q in\n%s%s", c.args, status, c.status, c.printed, stdout, stderr)
		}
		if _, err := os.Stat(c.file); c.file != "" && err != nil {
			t.Errorf("%q: %v", c.args, err)
		}
	}
}
