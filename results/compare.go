package results

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/checkback/checkback/oracles"
)

// Comparison holds a run against an earlier one.
type Comparison struct {
	// Verdict is Fail for a new violation or a regression beyond noise, and
	// otherwise Inconclusive if the runs are not comparable.
	Verdict oracles.Verdict
	// Worse names what made it fail, and Obstacles say why the runs are not comparable.
	Worse, Obstacles []string

	base, next *oracles.Report
	notes      []string
	rows       []comparedRow
	crowded    bool // the new run had to share its host
	timed      bool // some latency had the samples to be judged
}

type comparedRow struct {
	Name, Base, New, Judgement string
	Worse                      bool
}

// Compare judges next against base.
func Compare(base, next *oracles.Report) *Comparison {
	c := &Comparison{base: base, next: next}
	c.compareSetUp()
	c.compareViolations()
	c.compareFigures()
	for _, m := range measuresOf(base, next) {
		c.compareMeasure(m)
	}
	if len(c.Worse) > 0 {
		c.Verdict = oracles.Fail
	} else if len(c.Obstacles) == 0 {
		c.Verdict = oracles.Pass
	}
	return c
}

// The new run's host is crowded if it was so busy, or so much busier than the
// base's, in percent of its CPUs.
const (
	busy   = 80
	busier = 20
)

func (c *Comparison) compareSetUp() {
	a, b := headerOf(c.base), headerOf(c.next)
	differ := func(list *[]string, what, x, y string) {
		if x != y {
			*list = append(*list, fmt.Sprintf("%s: %s in the base, %s in the new run", what, cmp.Or(x, "none"), cmp.Or(y, "none")))
		}
	}
	sorted := func(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " ") }
	_, scenarioA := filepath.Split(a.Scenario)
	_, scenarioB := filepath.Split(b.Scenario)
	differ(&c.Obstacles, "scenario", scenarioA, scenarioB)
	differ(&c.Obstacles, "rate", fmt.Sprint(a.Rate), fmt.Sprint(b.Rate))
	differ(&c.Obstacles, "duration", span(float64(a.DurationMS)), span(float64(b.DurationMS)))
	if scenarioA == scenarioB {
		differ(&c.Obstacles, "faults", sorted(a.Faults), sorted(b.Faults))
	}
	timersB := timersOf(c.next)
	for i, t := range timersOf(c.base) {
		differ(&c.Obstacles, t.Name, t.Run, timersB[i].Run)
	}
	if a.HostCPUs > 0 && b.HostCPUs > 0 {
		differ(&c.Obstacles, "CPUs", number(a.HostCPUs), number(b.HostCPUs))
	}
	for i, r := range []*oracles.Report{c.base, c.next} {
		if gaps := evidenceGaps(r); len(gaps) > 0 {
			c.Obstacles = append(c.Obstacles, either(i == 0, "the base", "the new run")+" lacks evidence: "+gaps[0].Reason)
		}
	}

	differ(&c.notes, "target", a.Target, b.Target)
	for _, name := range slices.Sorted(maps.Keys(a.Versions)) {
		differ(&c.notes, name, a.Versions[name], b.Versions[name])
	}
	if a.ServiceSHA256 != "" && a.ServiceSHA256 == b.ServiceSHA256 {
		c.notes = append(c.notes, "both runs are of one build")
	}
	if a.Rate == 0 && b.Rate == 0 {
		c.notes = append(c.notes, "neither history says what load was planned, so it is taken to be the same")
	}
	if c.crowded = b.HostBusyPercent >= busy || a.HostCPUs > 0 && b.HostBusyPercent >= a.HostBusyPercent+busier; c.crowded {
		c.notes = append(c.notes, fmt.Sprintf("the new run's host was %g%% busy, so the margins for latency are wider; a quieter host would tell more", b.HostBusyPercent))
	}
}

func (c *Comparison) compareViolations() {
	for _, invariant := range oracles.Invariants() {
		before, now := c.base.Violations[invariant], c.next.Violations[invariant]
		row := comparedRow{Name: string(invariant), Base: number(before), New: number(now)}
		switch {
		case before+now == 0:
			continue
		case before == 0:
			row.Judgement, row.Worse = "new violation", true
		case now == 0:
			row.Judgement = either(len(c.Obstacles) == 0, "gone", "not seen")
		case len(c.Obstacles) == 0 && now > 2*before+10:
			row.Judgement, row.Worse = "more than doubled", true
		default:
			row.Judgement = "still broken"
		}
		c.add(row, row.Name)
	}
}

func (c *Comparison) add(row comparedRow, subject string) {
	if c.rows = append(c.rows, row); row.Worse && !slices.Contains(c.Worse, subject) {
		c.Worse = append(c.Worse, subject)
	}
}

// judge adds a row, which is a regression if it got worse by more than the margin.
func (c *Comparison) judge(row comparedRow, subject string, worseBy, margin float64) {
	switch {
	case len(c.Obstacles) > 0:
	case worseBy > margin:
		row.Judgement, row.Worse = "regression", true
	default:
		row.Judgement = "no regression"
	}
	c.add(row, subject)
}

// roundMS is how long the broker takes from one round of check-backs to the next.
func (c *Comparison) roundMS() float64 {
	return cmp.Or(float64(headerOf(c.base).CheckIntervalMS), defaultIntervalMS(c.base)) + 1000
}

func (c *Comparison) compareFigures() {
	a, b := c.base, c.next
	counts := func(name string, x, y int) comparedRow {
		return comparedRow{Name: name, Base: number(x), New: number(y)}
	}
	throughput := comparedRow{Name: "throughput, per second", Base: fmt.Sprintf("%.1f", a.Throughput), New: fmt.Sprintf("%.1f", b.Throughput)}
	if headerOf(a).Rate > 0 {
		// A few operations more or less are chance.
		c.judge(throughput, "throughput", a.Throughput-b.Throughput, max(a.Throughput/10, 3*math.Sqrt(a.Throughput/max(a.Rates.Seconds, 1))))
	} else {
		c.add(throughput, "")
	}
	if a.Counts.Halves+b.Counts.Halves > 0 {
		c.judge(counts("backlog peak", a.Backlog.Peak, b.Backlog.Peak), "backlog peak", float64(b.Backlog.Peak-a.Backlog.Peak), max(2*float64(a.Backlog.Peak), 100))
		oldest := comparedRow{Name: "oldest in the backlog", Base: span(a.Backlog.OldestMS), New: span(b.Backlog.OldestMS)}
		c.judge(oldest, oldest.Name, b.Backlog.OldestMS-a.Backlog.OldestMS, max(a.Backlog.OldestMS, heartbeatMS+c.roundMS()))
		c.add(counts("discards", a.Counts.Discarded, b.Counts.Discarded), "")
	}
	c.add(counts("duplicates", a.Counts.Duplicates, b.Counts.Duplicates), "")
	c.add(counts("failed requests", a.Counts.Errors, b.Counts.Errors), "")
}

// heartbeatMS is how long a client may take to register again, by chance alone.
const heartbeatMS = 30_000

// shifts are the ways in which a measure can regress: the new run's percentile
// must exceed the base's percentile "against" by both margins.
//
// Samples come in bursts and share one host, so they are far from independent,
// and a test of significance would cry wolf. But noise only ever adds time, and
// spares some samples. The fastest therefore get a small margin and the rest a large one.
var shifts = []struct {
	percentile, against float64
	marginMS, share     float64
	crowded             float64 // multiplies the margins on a crowded host
	samples             int
}{
	{1, 1, 10, 0.1, 1.5, 30},
	{5, 5, 10, 0.1, 5, 30},
	{50, 75, 100, 1, 5, 30},
	{90, 99, 500, 1, 5, 100},
}

func (c *Comparison) compareMeasure(m oracles.Measure) {
	before, now := c.base.Latency[m], c.next.Latency[m]
	row := func(p float64) comparedRow {
		return comparedRow{Name: fmt.Sprintf("%s p%g, ms", m, p), Base: spellPercentile(c.base, m, p), New: spellPercentile(c.next, m, p)}
	}
	// The broker's own rhythm sets these, and its phase is chance.
	rhythm := map[oracles.Measure]float64{
		oracles.FirstCheckWait: c.roundMS(), oracles.Resolution: c.roundMS(), oracles.TimerLateness: 1000, oracles.TimerEffect: 1000,
	}[m]
	for _, s := range shifts {
		shown := row(s.percentile)
		if min(before.Count, now.Count) < s.samples {
			shown.Judgement = "too few samples"
			c.add(shown, "")
			continue
		}
		c.timed = true
		high := c.base.AnsweredPercentile(m, s.against+rankError(s.against, before.Count))
		low := c.next.AnsweredPercentile(m, s.percentile-rankError(s.percentile, now.Count))
		margin := max(s.marginMS, s.share*high)
		if c.crowded {
			margin *= s.crowded
		}
		c.judge(shown, string(m), low-high, margin+rhythm)
	}
	c.add(row(99), "")
	if before.Unanswered+now.Unanswered > 0 {
		share := func(l oracles.Latency) float64 { return float64(l.Unanswered) / float64(max(l.Count+l.Unanswered, 30)) }
		c.judge(comparedRow{Name: string(m) + " unanswered", Base: number(before.Unanswered), New: number(now.Unanswered)}, string(m), share(now)-share(before), 0.25)
	}
}

// rankError is two standard errors, in points, of where percentile p falls among n samples.
func rankError(p float64, n int) float64 { return 2 * math.Sqrt(p*(100-p)/float64(n)) }

func spellPercentile(r *oracles.Report, m oracles.Measure, p float64) string {
	return either(r.Latency[m].Count > 0, milliseconds(r.AnsweredPercentile(m, p)), "-")
}
