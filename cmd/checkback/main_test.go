package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/targets/orders"
)

func command(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = execute(t.Context(), args, &out, &errs)
	return status, out.String(), errs.String()
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// editedTarget writes the reference target's file with some text replaced.
func editedTarget(t *testing.T, oldNew ...string) string {
	t.Helper()
	text, _ := orders.TargetFile("reference")
	edited := strings.NewReplacer(oldNew...).Replace(string(text))
	if edited == string(text) {
		t.Fatalf("the reference target holds none of %q", oldNew)
	}
	return write(t, "target.toml", edited)
}

func TestBadInputIsRefusedBeforeAnythingStarts(t *testing.T) {
	taken := filepath.Dir(write(t, "summary.json", "an earlier run"))
	for want, args := range map[string][]string{
		`"relaese"`:           {"relaese"},
		`"referee"`:           {"--target", "referee"},
		`"drop-ned"`:          {"--plan", "drop-ned"},
		"--rate must be":      {"--rate", "0"},
		"unknown flag: --rat": {"--rat", "5"},
		`"latest!"`:           {"--rocketmq", "latest!"},
		"s.toml:2":            {write(t, "s.toml", "rate = 5\nratio = 3\n")},
		"broken.toml:1":       {write(t, "broken.toml", "rate = = 5\n")},
		"no-such-program":     {"--target", editedTarget(t, "{checkback}", "no-such-program")},
		taken:                 {"--out", taken},
	} {
		out := filepath.Join(t.TempDir(), "run")
		status, _, stderr := command(t, append([]string{"run", "--out", out}, args...)...)
		if status != exitError || !strings.Contains(stderr, want) {
			t.Errorf("run %q: exit status %d, and %q does not name %s", args, status, stderr, want)
		}
		if _, err := os.Stat(out); err == nil {
			t.Errorf("run %q began a run folder", args)
		}
	}
	if kept, _ := os.ReadFile(filepath.Join(taken, "summary.json")); string(kept) != "an earlier run" {
		t.Errorf("the earlier run now holds %q", kept)
	}
}

func TestVerifyExitsWithTheVerdict(t *testing.T) {
	const committed = `{"t":1,"kind":"half","id":"a"}` + "\n" + `{"t":2,"kind":"local","id":"a","outcome":"committed"}` + "\n"
	const delivered = `{"t":3,"kind":"end","id":"a","decision":"commit"}` + "\n" + `{"t":4,"kind":"deliver","id":"a"}` + "\n"
	const settled = `{"t":9,"kind":"settled"}` + "\n"
	for history, want := range map[string]oracles.Verdict{
		committed + delivered + settled: oracles.Pass,
		committed + settled:             oracles.Fail,
		committed:                       oracles.Inconclusive,
	} {
		status, stdout, _ := command(t, "verify", "--json", write(t, "h.jsonl", history))
		var summary oracles.Summary
		if err := json.Unmarshal([]byte(stdout), &summary); err != nil || summary.Verdict != want || status != want.ExitCode() {
			t.Errorf("want %s; got exit status %d, %v and %s", want, status, err, stdout)
		}
	}
	if status, _, stderr := command(t, "verify", write(t, "h.jsonl", committed+"{oops}\n"+settled)); status != exitError || !strings.Contains(stderr, "h.jsonl:3") {
		t.Errorf("a broken line gave exit status %d and %q", status, stderr)
	}
}

func TestEveryBuiltInTargetLoadsAndIsListed(t *testing.T) {
	_, listing, _ := command(t, "list")
	for _, mode := range orders.Modes() {
		if _, err := loadTarget(mode.Name); err != nil || !strings.Contains(listing, mode.Name) {
			t.Errorf("%s: %v; the list is\n%s", mode.Name, err, listing)
		}
	}
}
