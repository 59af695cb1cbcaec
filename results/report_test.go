package results

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

// story builds a history. Times are in milliseconds from a fixed instant.
type story []history.Event

func (s *story) add(ms int, id string, e history.Event) {
	e.T, e.ID = history.At(time.Unix(1_800_000_000, 250e6)).Add(time.Duration(ms)*time.Millisecond), id
	*s = append(*s, e)
}

// order commits. With a plan it is checked back, and gets the given answer.
func (s *story) order(ms int, id string, plan faults.Plan, answer history.Decision) {
	s.add(ms, id, history.Event{Kind: history.Invoke, Plan: strings.Join(plan.Names(), "+")})
	s.add(ms+2, id, history.Event{Kind: history.Half})
	for _, name := range plan.Names() {
		s.add(ms+3, id, history.Event{Kind: history.Hit, Name: name})
	}
	if plan != 0 {
		ms += 4000
		s.add(ms, id, history.Event{Kind: history.Check, N: 1})
		s.add(ms+3, id, history.Event{Kind: history.Answer, N: 1, Decision: answer})
	}
	s.add(ms+5, id, history.Event{Kind: history.Local, Outcome: history.Committed})
	s.add(ms+6, id, history.Event{Kind: history.End, Decision: history.Commit, Dropped: plan.Has(faults.DropEnd)})
	s.add(ms+8, id, history.Event{Kind: history.Reply})
	if answer == history.Commit || !plan.Has(faults.DropEnd) {
		s.add(ms+10, id, history.Event{Kind: history.Deliver, Consumer: "points"})
		s.add(ms+12, id, history.Event{Kind: history.Apply, Consumer: "points"})
	}
}

// passing has 100 orders, of which every tenth needs a check-back.
func passing() story {
	var s story
	s.add(0, "", history.Event{Kind: history.Run, Header: &history.Header{
		Consumers: []string{"points"}, TransactionTimeoutMS: 3000, CheckIntervalMS: 1000, CheckMax: 150,
		Scenario: "release", Target: "shop.toml", Seed: 7, Rate: 10, DurationMS: 10_000, Command: "checkback run release --seed 7",
	}})
	for i := range 100 {
		var plan faults.Plan
		if i%10 == 0 {
			plan = faults.DropEnd
		}
		s.order(100*i, fmt.Sprint("order-", i), plan, history.Commit)
	}
	s.add(20_000, "", history.Event{Kind: history.Settled})
	return s
}

func (s story) store(t *testing.T) (string, *oracles.Report) {
	t.Helper()
	f := create(t)
	for _, e := range s {
		f.Record(e)
	}
	must(t, f.Close())
	r, err := Write(f.Dir())
	must(t, err)
	return f.Dir(), r
}

// printed returns the summary, which must fit a screen and hold the given texts.
func printed(t *testing.T, r *oracles.Report, path string, want ...string) string {
	t.Helper()
	var out strings.Builder
	must(t, Print(&out, r, path))
	t.Log("\n" + out.String())
	lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
	if len(lines) > 45 || slices.ContainsFunc(lines, func(line string) bool { return columns(line) > screenColumns || plain(line) != line }) {
		t.Errorf("these %d lines are too many or too wide, or are not plain text", len(lines))
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			t.Errorf("the summary lacks %q", text)
		}
	}
	return out.String()
}

func TestPassingSummary(t *testing.T) {
	dir, r := passing().store(t)
	printed(t, r, dir, "PASS: no promise was broken in 100 operations.", "release against shop.toml, seed 7, 10/s for 10s",
		"100 requested = 100 committed + 0 rolled back + 0 with no outcome", "100 committed = 100 delivered + 0 undelivered; 0 discarded",
		"points 100", "drop-end 10", "checkback_latency          10       3.0", "final 0", "█")
}

func TestInconclusiveSummarySaysWhy(t *testing.T) {
	s := passing()
	s.add(1, "", history.Event{Kind: history.Doubt, Reason: "interrupted by Ctrl-C"})
	s.add(1, "", history.Event{Kind: history.Untested, Name: "redeliver", Reason: "the target has no consumer"})
	dir, r := s.store(t)
	printed(t, r, dir, "INCONCLUSIVE", "interrupted by Ctrl-C", "the target has no consumer: redeliver")

	dir, r = story{}.store(t)
	printed(t, r, dir, "INCONCLUSIVE", "Missing")
}

func TestFailureFeaturesTheSimplestLoss(t *testing.T) {
	s := passing()
	s.order(1000, "both-decisions", faults.HoldCommit, history.Rollback)
	s.order(2000, "gone", faults.HoldCommit|faults.DropEnd, history.Rollback)
	for f := range faults.OnCheck.Each() {
		s.order(3000, "more-"+f.String(), faults.HoldCommit|faults.DropEnd|f, history.Rollback)
	}
	dir, r := s.store(t)
	printed(t, r, dir, "FAIL: promises were broken: 6 lost, 7 conflict.", "simplest first (3 of 7)", "  hold-commit: 1 conflict in 1 operation",
		"lost under hold-commit+drop-end: ", "checkback run release --seed 7 --plan hold-commit+drop-end\n",
		"Example     gone", "+4.003s  the service answers rollback", "the producer says commit (dropped on the way)")
	if screen := printed(t, r, "-", "Example     gone"); strings.Contains(screen, "the operation begins") {
		t.Error("standard input was read again")
	}
	page := contentOf(t, dir, "summary.md")
	for _, p := range r.Plans {
		if !strings.Contains(page, "| `"+p.Plan+"` |") {
			t.Errorf("summary.md lacks the plan %s", p.Plan)
		}
	}
}

func TestRerunCommand(t *testing.T) {
	r := &oracles.Report{Summary: oracles.Summary{Run: &history.Header{Command: "checkback run"}}}
	for plan, want := range map[string]string{
		"none":        "checkback run --plan none --keep-outages",
		"drop-answer": "checkback run",
		"x; echo":     "checkback run",
	} {
		if got := rerun(r, plan, []string{"kill-broker"}); got != want {
			t.Errorf("%s: got %q, want %q", plan, got, want)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const id = "a|b`<img>\x1b[2J\n# \u202e\xff订单"
	s := passing()
	s.order(1000, id, faults.HoldCommit|faults.DropEnd, history.Rollback)
	s.add(1, "", history.Event{Kind: history.Doubt, Reason: "<b>[x](http://y)</b>\n| z"})
	dir, r := s.store(t)
	printed(t, r, dir, "a|b`<img>\\x1b[2J\\n# \\u202e\\xff订单")
	page := contentOf(t, dir, "summary.md")
	for _, want := range []string{"| `` a\\|b`<img>\\x1b[2J\\n# \\u202e\\xff订单 `` |", `- \<b\>\[x\](http\://y)\</b\>\\n\| z`} {
		if !strings.Contains(page, want) {
			t.Errorf("summary.md lacks %s:\n%s", want, page)
		}
	}
}

func TestExplainFoldsRepeats(t *testing.T) {
	var s story
	s.add(-900, "", history.Event{Kind: history.Fault, Name: "kill-broker", On: true})
	s.add(-800, "", history.Event{Kind: history.Fault, Name: "kill-broker"})
	s.add(-500, "", history.Event{Kind: history.Fault, Name: "stall-mysql", On: true})
	s.add(0, "7", history.Event{Kind: history.Half})
	s.add(0, "7", history.Event{Kind: history.Invoke})
	s.add(0, "8", history.Event{Kind: history.Invoke})
	for n := 1; n <= 40; n++ {
		s.add(n*1000, "7", history.Event{Kind: history.Check, N: n})
		s.add(n*1000+5, "7", history.Event{Kind: history.Answer, N: n})
	}
	s.add(41_000, "7", history.Event{Kind: history.Discard})
	s.add(50_000, "", history.Event{Kind: history.Fault, Name: "stall-mysql"})
	slices.Reverse(s)
	dir, _ := s.store(t)
	var out strings.Builder
	must(t, Explain(&out, "7", dir))
	want := `7
   -0.500s  outage: stall-mysql begins
   +0.000s  the operation begins
   +0.000s  the broker stores the half
   +1.000s  the broker checks back, number 1
   +1.005s  the service answers unknown
         …  the 2 lines above 39 more times, until +40.005s
  +41.000s  the broker discards the half
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
	if err := Explain(io.Discard, "9", dir); err == nil || !strings.Contains(err.Error(), `has the id "9"`) {
		t.Errorf("an unknown id gave %v", err)
	}
}

func TestWrittenFiles(t *testing.T) {
	dir, r := passing().store(t)
	var summary oracles.Summary
	must(t, json.Unmarshal([]byte(contentOf(t, dir, "summary.json")), &summary))
	if summary.Verdict != oracles.Pass || summary.Counts.Committed != 100 {
		t.Errorf("summary.json holds %+v", summary)
	}

	log := hdrhistogram.NewHistogramLogReader(strings.NewReader(contentOf(t, dir, "latency.hlog")))
	for range r.Latency {
		h, err := log.NextIntervalHistogram()
		if err != nil || h == nil {
			t.Fatalf("latency.hlog ends early: %v", err)
		}
		want := r.Latency[oracles.Measure(h.Tag())]
		if p99 := float64(h.ValueAtPercentile(99)) / 1e6; int(h.TotalCount()) != want.Count || math.Abs(p99/want.P99-1) > 0.005 || h.StartTimeMs() != int64(r.Start)/1000 {
			t.Errorf("%s: %d samples from %d, p99 %v ms; want %+v", h.Tag(), h.TotalCount(), h.StartTimeMs(), p99, want)
		}
	}
	if hgrm := contentOf(t, dir, "checkback_latency.hgrm"); !strings.Contains(hgrm, "Percentile") || !strings.Contains(hgrm, " 3.00") {
		t.Errorf("checkback_latency.hgrm is not in milliseconds:\n%s", hgrm)
	}

	rows, err := csv.NewReader(strings.NewReader(contentOf(t, dir, "backlog.csv"))).ReadAll()
	must(t, err)
	if !slices.ContainsFunc(rows, func(row []string) bool { return row[1] == strconv.Itoa(r.Backlog.Peak) }) || r.Backlog.Peak == 0 || rows[len(rows)-1][1] != "0" {
		t.Errorf("backlog.csv does not rise to %d and fall to 0: %v", r.Backlog.Peak, rows)
	}

	before := contentOf(t, dir, "summary.json")
	if _, err := Write(dir); err != nil || contentOf(t, dir, "summary.json") != before {
		t.Errorf("writing again changed the summary, or gave %v", err)
	}
}

func TestJudgeReadsStandardInputAndRefusesRepeats(t *testing.T) {
	dir, _ := passing().store(t)
	file, err := os.Open(filepath.Join(dir, HistoryFile))
	must(t, err)
	defer func() { must(t, file.Close()) }()
	stdin := os.Stdin
	os.Stdin = file
	defer func() { os.Stdin = stdin }()
	if r, err := Judge("-"); err != nil || r.Verdict != oracles.Pass {
		t.Errorf("standard input gave %v", err)
	}
	for want, paths := range map[string][]string{"name a history": nil, "the same history": {dir, file.Name()}, HistoryFile: {t.TempDir()}} {
		if _, err := Judge(paths...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", paths, err, want)
		}
	}
}
