package results

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

const hostileText = "=1+1'\"></svg></title><img src=x onerror=alert(1)><script>alert(1)<\\script>[a](b)**|`]]>&amp;\n\x1b[2J"

// hostile fails, and has hostileText wherever a history can hold a name.
func hostile() story {
	const x = hostileText
	s := passing()
	*s[0].Header = history.Header{
		Consumers: []string{"points"}, Scenario: x, Target: x, Command: x, ServiceSHA256: x, Versions: map[string]string{x: x},
		Thresholds: []string{x}, Faults: []string{x}, Tables: []history.Table{{Name: x, IDColumn: x}}, TransactionTimeoutMS: 3000,
	}
	s.order(1000, x, faults.HoldCommit|faults.DropEnd, history.Rollback)
	for _, e := range []history.Event{
		{Kind: history.Hit, Name: x}, {Kind: history.Reply, Reason: x}, {Kind: history.Transition, From: x, To: x},
		{Kind: history.Send, Topic: x, Group: x, Version: 1}, {Kind: history.Apply, Topic: x, Consumer: x}, {Kind: history.Apply, Topic: x, Consumer: x, Seq: 1},
	} {
		s.add(2000, x+"2", e)
	}
	s.add(2000, "other", history.Event{Kind: history.Deliver, Topic: "other"})
	s.add(9000, "order-10", history.Event{Kind: history.Check, N: 2})
	s.add(1500, "", history.Event{Kind: history.Fault, Name: x, On: true})
	s.add(3000, "", history.Event{Kind: history.Fault, Name: x})
	s.add(1, "", history.Event{Kind: history.Untested, Name: x + "2", Reason: x})
	s.add(1, "", history.Event{Kind: history.Doubt, Name: history.OnlyLoad, Reason: x})
	return s
}

func interrupted() story {
	s := passing()
	return s[:len(s)-1]
}

func elements(t *testing.T, document string) (all []*html.Node) {
	root, err := html.Parse(strings.NewReader(document))
	must(t, err)
	for n := range root.Descendants() {
		if n.Type == html.ElementNode {
			all = append(all, n)
		}
	}
	return all
}

func attribute(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

// assertFiguresEqualSummary allows only for the rounding that a figure shows.
func assertFiguresEqualSummary(t *testing.T, document, dir string) {
	t.Helper()
	var summary any
	must(t, json.Unmarshal([]byte(contentOf(t, dir, "summary.json")), &summary))
	figures := 0
	for _, n := range elements(t, document) {
		key := attribute(n, "data-key")
		if key == "" || strings.Contains(key, "<") { // a hostile name, whose control characters are spelled out
			continue
		}
		want := summary
		for name := range strings.SplitSeq(key, "/") {
			require.Contains(t, want, name, key)
			want = want.(map[string]any)[name]
		}
		if attribute(n, "data-unit") == "s" {
			want = want.(float64) / 1000
		}
		_, decimals, _ := strings.Cut(n.FirstChild.Data, ".")
		got, err := strconv.ParseFloat(strings.ReplaceAll(n.FirstChild.Data, ",", ""), 64)
		must(t, err)
		require.InDelta(t, want, got, 0.5001*math.Pow10(-len(decimals)), key)
		figures++
	}
	require.Greater(t, figures, 40)
}

// assertInert finds markup that a name could have brought in, or that would load anything.
func assertInert(t *testing.T, document string) {
	t.Helper()
	for _, n := range elements(t, document) {
		require.NotContains(t, []string{"script", "img", "image", "iframe", "object"}, n.Data)
		for _, a := range n.Attr {
			require.False(t, strings.HasPrefix(a.Key, "on") || a.Key == "src", "<%s %s>", n.Data, a.Key)
			require.False(t, a.Key == "href" && a.Val != "data:," && !strings.HasPrefix(a.Val, "#"), a.Val)
		}
	}
}

func TestPageOfAPassOwnsUpToRevivals(t *testing.T) {
	s := passing()
	s.order(2000, "parked", faults.DropEnd, history.Commit)
	s.add(2500, "parked", history.Event{Kind: history.Discard})
	s.add(2600, "parked", history.Event{Kind: history.Revive})
	var page strings.Builder
	must(t, printPage(&page, oracles.Check(s), stories{}))
	require.Contains(t, page.String(), "the broker gave up on 1, and 1 had to be revived")
	require.NotContains(t, page.String(), "handled them all")
}

func TestPageOfAFailure(t *testing.T) {
	s := passing()
	s[0].Header.Tables = []history.Table{{Name: "orders", IDColumn: "order_no"}, {Consumer: "points", Name: "ledger", IDColumn: "no"}}
	s.order(2000, "gone", faults.HoldCommit|faults.DropEnd, history.Rollback)
	s.add(9000, "order-10", history.Event{Kind: history.Check, N: 2})
	s.add(2500, "", history.Event{Kind: history.Registered, Name: "shop"})
	s.add(3000, "", history.Event{Kind: history.Registered, Name: "shop", On: true})
	dir, _ := s.store(t)
	page := contentOf(t, dir, PageFile)
	assertFiguresEqualSummary(t, page, dir)
	for _, want := range []string{
		"FAIL: promises were broken: 1 lost, 1 conflict.", "A missing row does not prove a rollback", "the service answers rollback",
		"SELECT * FROM `orders` WHERE `order_no` = 'gone';", "SELECT * FROM `ledger` WHERE `no` = 'gone';", "--plan hold-commit+drop-end",
		"× 1 unanswered", "no producer registered", "the history has no delayed message: early", "calculated, not measured",
	} {
		require.Contains(t, html.UnescapeString(page), want)
	}
	for _, name := range []string{"latency.png", "timeline.png"} {
		_, err := png.Decode(strings.NewReader(contentOf(t, dir, name)))
		must(t, err)
	}
}

func TestHostileNamesStayTextInEveryOutput(t *testing.T) {
	dir, r := hostile().store(t)
	page := contentOf(t, dir, PageFile)
	assertInert(t, page)
	require.Contains(t, page, html.EscapeString("<img src=x onerror=alert(1)>"))
	require.Contains(t, page, fmt.Sprintf("_utf8mb4 x&#39;%x&#39;;", hostileText))
	require.Contains(t, junitOf(t, r).Cases[1].Failure.Text, plain(hostileText))

	var screen strings.Builder
	must(t, Print(&screen, r, dir))
	must(t, Explain(&screen, hostileText+"2", dir))
	must(t, Compare(r, r).Print(&screen))
	require.NotContains(t, screen.String()+page+contentOf(t, dir, "summary.md")+contentOf(t, dir, "junit.xml"), "\x1b")
	require.NotContains(t, contentOf(t, dir, "backlog.csv"), "=")
	for line := range strings.Lines(contentOf(t, dir, "summary.md")) {
		require.False(t, strings.HasPrefix(line, "- ") && strings.Contains(line, "><img"), line)
	}
}

func junitOf(t *testing.T, r *oracles.Report) junitSuite {
	var text strings.Builder
	must(t, printJUnit(&text, r))
	var suites junitSuites
	must(t, xml.Unmarshal([]byte(text.String()), &suites))
	return suites.Suite
}

func TestJUnitIsGreenOnlyForAPass(t *testing.T) {
	within := func(threshold string) story {
		s := passing()
		s[0].Header.Thresholds = []string{threshold}
		return s
	}
	for _, c := range []struct {
		story            story
		failures, errors int
		onScreen         string
	}{
		{within("checkback_latency.max<=3ms"), 0, 0, "pass: checkback_latency.max<=3ms (measured 3 ms)"},
		{within("checkback_latency.max<=2ms"), 1, 0, "FAIL: a threshold was missed: checkback_latency.max<=2ms."},
		{within("checkback_latency.p99<=2ms"), 0, 1, "too few samples: 10, and it needs 100"},
		{interrupted(), 0, 1, "INCONCLUSIVE"},
		{story{}, 0, 1, "INCONCLUSIVE"},
	} {
		r := oracles.Check(c.story)
		printed(t, r, "-", c.onScreen)
		suite := junitOf(t, r)
		require.Equal(t, []int{c.failures, c.errors, len(suite.Cases)}, []int{suite.Failures, suite.Errors, suite.Tests}, c.onScreen)
	}
}

func TestEveryInvariantHasAdvice(t *testing.T) {
	for _, invariant := range oracles.Invariants() {
		f := oracles.Finding{Invariant: invariant, ID: "7"}
		require.NotEmpty(t, usualFix(f), invariant)
		require.Contains(t, confirmingSQL(&oracles.Report{}, f), "= '7';", invariant)
	}
	for _, m := range oracles.Measures() {
		require.NotEmpty(t, measureMeanings[m], m)
	}
}

func TestForecast(t *testing.T) {
	r := &oracles.Report{Summary: oracles.Summary{Outages: []oracles.Outage{{Name: "kill-mysql", EndMS: 40_000, Backlog: 20_000, Drained: true, DrainMS: 10_000}}}}
	text := strings.Join(forecast(r), "\n")
	// 5m36s at 500/s is 168,000 halves, which drain at 2,000/s in the remaining 1m24s.
	for _, want := range []string{"500.0/s", "2000.0/s", "an outage of about 5m36s", "must fit in 7m0s", "about 60,000 halves"} {
		require.Contains(t, text, want)
	}
}

func TestOrdersOnTheScreen(t *testing.T) {
	s := passing()
	for i, e := range []history.Event{
		{Kind: history.Transition, To: "unpaid"}, {Kind: history.Hit, Name: "pay-first"}, {Kind: history.Transition, From: "unpaid", To: "paid"},
	} {
		s.add(i, "raced", e)
	}
	s.add(0, "timer", history.Event{Kind: history.Send, Topic: history.BurstTopic, HasDue: true})
	s.add(1, "timer", history.Event{Kind: history.Deliver, Topic: history.BurstTopic})
	s.add(1, "timer", history.Event{Kind: history.Apply, Topic: history.BurstTopic, Consumer: "points"})
	// So long a story is cut down to its sends and applies.
	for i, version := range []uint64{1, 2, 3, 5, 4} {
		for k, kind := range []history.Kind{history.Deliver, history.Deliver, history.Apply} {
			s.add(10*i+k, "swapped", history.Event{Kind: kind, Topic: "changes", Version: version, Consumer: either(k > 0, "points", "")})
		}
	}
	dir, r := s.store(t)
	printed(t, r, dir, "Races won   paid 1", "(new)→unpaid 1, unpaid→paid 1", "checkback-timers (not orders): 1 committed = 1 delivered",
		"applied by points, version 5\n   +0.042s  the message is applied by points, version 4\n", "10 more lines")
}

func TestReportsComeBackFromTheHistoryAlone(t *testing.T) {
	dir, _ := hostile().store(t)
	entries, err := os.ReadDir(dir)
	must(t, err)
	before := map[string]string{}
	for _, entry := range entries {
		if before[entry.Name()] = contentOf(t, dir, entry.Name()); entry.Name() != HistoryFile {
			must(t, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	_, err = Write(dir)
	must(t, err)
	for name, content := range before {
		require.True(t, content == contentOf(t, dir, name), name)
	}
}

func TestOnlyReportsAreOverwritten(t *testing.T) {
	dir, r := passing().store(t)
	other, _ := interrupted().store(t)
	require.ErrorContains(t, WriteTo(other, r, dir), "holds another run")
	require.ErrorContains(t, Compare(r, r).WritePage(filepath.Join(dir, HistoryFile), "", ""), "never overwritten")
	require.ErrorContains(t, Compare(r, r).WritePage(filepath.Join(dir, PageFile), "", ""), "never overwritten")

	out := t.TempDir()
	must(t, os.WriteFile(filepath.Join(out, "summary.md"), []byte("my notes"), 0o600))
	require.ErrorContains(t, WriteTo(out, r, dir), "summary.md")
	entries, _ := os.ReadDir(out)
	require.Len(t, entries, 1)

	// What an earlier report had, and this one has not, must not pass for part of it.
	must(t, os.Rename(filepath.Join(out, "summary.md"), filepath.Join(out, "gap_wait.hgrm")))
	must(t, WriteTo(out, r, dir))
	must(t, WriteTo(out, oracles.Check(nil)))
	require.NoFileExists(t, filepath.Join(out, "visibility.hgrm"))
	require.Equal(t, "my notes", contentOf(t, out, "gap_wait.hgrm"))
}

func TestAPageHasABoundedSize(t *testing.T) {
	s := passing()
	for i := range 1500 {
		name := fmt.Sprint(i, strings.Repeat("x", 2000))
		s.add(6*i, "", history.Event{Kind: history.Fault, Name: fmt.Sprint("outage-", i%20), On: i/20%2 == 0})
		s.add(6*i, name, history.Event{Kind: history.Send, Topic: name})
		s.add(6*i, name, history.Event{Kind: history.Hit, Name: name})
	}
	judge := oracles.NewJudge()
	judge.KeepActivity()
	for i := range s {
		judge.Add(&s[i])
	}
	var page strings.Builder
	must(t, printPage(&page, judge.Report(), stories{}))
	require.Less(t, page.Len(), 2<<20)
	require.Contains(t, page.String(), "Long lists are cut here")
}
