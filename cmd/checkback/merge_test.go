package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/checkback/checkback/oracles"
)

// Order a belongs to shard 0. Its check-back reaches shard 1, whose clock is an hour behind MySQL's.
const (
	shard0 = `{"kind":"run","rate":0.5,"duration_ms":1000,"consumers":["points"],"faults":["drop-end"]}
{"kind":"run","shard":{"run":"r","index":0,"count":2,"meeting":"m","thresholds":["discards<=0"],"settled_us":1}}
{"t":3600001,"kind":"invoke","id":"a"}
{"t":3600002,"kind":"half","id":"a"}
{"t":3600003,"kind":"local","id":"a","outcome":"committed"}
{"t":3600004,"kind":"hit","id":"a","name":"drop-end"}
{"t":3600100,"kind":"fault","name":"cut-broker","on":true}
{"t":3600200,"kind":"fault","name":"cut-broker","on":false}
{"t":3609000,"kind":"doubt","name":"decided-elsewhere","id":"a"}
`
	shard0Applies = `{"t":3604002,"kind":"deliver","id":"a"}
{"t":3604003,"kind":"apply","id":"a"}
`
	shard1 = `{"kind":"run","rate":0.5,"duration_ms":1000}
{"kind":"run","shard":{"run":"r","index":1,"count":2,"meeting":"m","mysql_ahead_us":3600000000,"settled_us":1}}
{"kind":"run","shard":{"run":"r","index":1,"count":2}}
{"t":50,"kind":"untested","name":"drop-end"}
{"t":150,"kind":"fault","name":"cut-broker","on":true}
{"t":250,"kind":"fault","name":"cut-broker","on":false}
{"t":4000,"kind":"check","id":"a"}
{"t":4001,"kind":"answer","id":"a","decision":"commit"}
`
)

// mergeOf merges histories, and checks that verify judges the result alike.
func mergeOf(t *testing.T, histories ...string) (s oracles.Summary, stderr string) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "merged")
	args := []string{"merge", "--out", out}
	for _, text := range histories {
		args = append(args, write(t, "h.jsonl", text))
	}
	status, _, stderr := command(t, args...)
	if status == exitError {
		if _, err := os.Stat(out); err == nil {
			t.Error("a refused merge began a folder")
		}
		return s, stderr
	}
	written, _ := os.ReadFile(filepath.Join(out, "summary.json"))
	again, verified, _ := command(t, "verify", "--json", out)
	if err := json.Unmarshal(written, &s); err != nil || again != status || verified != string(written) {
		t.Errorf("%v; merge gave %d and %s, verify %d and %s", err, status, written, again, verified)
	}
	return s, stderr
}

func TestMergeJoinsShardsOnOneClock(t *testing.T) {
	s, _ := mergeOf(t, shard0+shard0Applies, shard1)
	if s.Verdict != oracles.Pass || !s.Settled || s.Run.Rate != 1 || s.Run.Shard != nil || len(s.Run.Thresholds) != 1 || len(s.NotTested) > 0 {
		t.Errorf("%v, settled %v, missing %v, not tested %v, header %+v", s.Verdict, s.Settled, s.Missing, s.NotTested, s.Run)
	}
	if len(s.Outages) != 1 || s.Outages[0].StartMS != 99 || s.Outages[0].EndMS != 249 {
		t.Errorf("outages %+v", s.Outages)
	}
	if reversed, _ := mergeOf(t, shard1, shard0+shard0Applies); !reflect.DeepEqual(s, reversed) {
		t.Errorf("in the other order: %+v", reversed)
	}
}

func TestMergeCallsLostOnlyWithAllEvidence(t *testing.T) {
	rollsBack := strings.Replace(shard1, `"commit"`, `"rollback"`, 1)
	if s, _ := mergeOf(t, shard0, rollsBack); s.Violations[oracles.Lost] != 1 || len(s.Missing) > 0 {
		t.Errorf("violations %v, missing %v", s.Violations, s.Missing)
	}
	for want, histories := range map[string][]string{
		"these are missing: 1":   {shard0},
		"these are missing: 0":   {rollsBack},
		"shard 1 did not settle": {shard0, strings.Replace(rollsBack, `,"settled_us":1`, "", 1)},
		"decided at no tap":      {shard0, strings.Replace(rollsBack, `"rollback"`, `"rollback","dropped":true`, 1)},
		"had stopped waiting":    {strings.Replace(shard0, "decided-elsewhere", "left-undecided", 1), shard1},
		"is cut off":             {shard0 + shard0Applies, shard1 + `{"t":5,"kind":"ans`},
		"different builds":       {shard0 + shard0Applies + `{"kind":"run","service_sha256":"a"}`, shard1 + `{"kind":"run","service_sha256":"b"}`},
	} {
		if s, _ := mergeOf(t, histories...); s.Verdict != oracles.Inconclusive || !strings.Contains(fmt.Sprint(s.Missing), want) {
			t.Errorf("want inconclusive, with %q; got %v, missing %v", want, s.Verdict, s.Missing)
		}
	}
}

func TestShardsThatAreNotMergedAreInconclusive(t *testing.T) {
	first, second := write(t, "0.jsonl", shard0), write(t, "1.jsonl", shard1)
	for want, paths := range map[string][]string{"these are missing: 1": {first}, "are not merged": {first, second}} {
		if status, stdout, _ := command(t, append([]string{"verify", "--json"}, paths...)...); status != 2 || !strings.Contains(stdout, want) {
			t.Errorf("want %q; got exit status %d and %s", want, status, stdout)
		}
	}
}

func TestMergeRefusesWhatIsNotOneRun(t *testing.T) {
	for _, c := range [][2]string{
		{"both shard 0", shard0},
		{"different runs", strings.Replace(shard1, `"meeting":"m"`, `"meeting":"n"`, 1)},
		{"different runs", strings.ReplaceAll(shard1, `"run":"r"`, `"run":"s"`)},
		{"different runs", strings.ReplaceAll(shard1, `"count":2`, `"count":3`)},
		{"is not a shard", shard0Applies},
		{"several shards", shard0 + shard1},
	} {
		if _, stderr := mergeOf(t, shard0, c[1]); !strings.Contains(stderr, c[0]) {
			t.Errorf("want %q, got %q", c[0], stderr)
		}
	}
}

func TestBadShardFlagsAreRefused(t *testing.T) {
	on := []string{"--namesrv", "127.0.0.1:1", "--mysql", "u:p@tcp(127.0.0.1:1)/d", "--run", "r"}
	for want, args := range map[string][]string{
		"want I/N":           append([]string{"--shard", "1"}, on...),
		"count from 0":       append([]string{"--shard", "3/3"}, on...),
		"only transactional": append([]string{"ordering", "--shard", "0/3"}, on...),
		"needs --run":        {"--shard", "0/3"},
		"give --shard":       {"--run", "r"},
		"with --namesrv":     {"--shard", "0/3", "--run", "r"},
	} {
		if status, _, stderr := command(t, append([]string{"run", "--out", filepath.Join(t.TempDir(), "run")}, args...)...); status != exitError || !strings.Contains(stderr, want) {
			t.Errorf("run %q: exit status %d, and %q does not say %q", args, status, stderr, want)
		}
	}
}
