package results

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

const (
	screenColumns = 100
	labelColumns  = 12
)

// screen gathers lines of plain text.
type screen struct {
	lines []string
}

// Print prints the summary that fits one screen. For a failure it reads one
// timeline again from paths, the ones given to Judge, unless they are pipes.
func Print(w io.Writer, r *oracles.Report, paths ...string) error {
	examples, err := readExamples(r, paths)
	var s screen
	s.summary(r)
	s.failure(r, examples, paths)
	return errors.Join(s.print(w), err)
}

// PrintError prints an error with its control characters spelled out, as it may
// quote a file's name or a service's log.
func PrintError(w io.Writer, failure error) error {
	var s screen
	for line := range strings.Lines(failure.Error()) {
		s.lines = append(s.lines, plain(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
	return s.print(w)
}

func (s *screen) print(w io.Writer) error {
	var text strings.Builder
	for _, line := range s.lines {
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (s *screen) line(format string, args ...any) {
	s.lines = append(s.lines, cut(plain(fmt.Sprintf(format, args...)), screenColumns))
}

// field prints a label and a text, wrapped to at most the given number of lines.
func (s *screen) field(label string, most int, text string) {
	lines := wrap(plain(text), screenColumns-labelColumns)
	if len(lines) > most {
		lines = append(lines[:most-1], strings.Join(lines[most-1:], " "))
	}
	for _, line := range lines {
		s.line("%-*s%s", labelColumns, label, line)
		label = ""
	}
}

// list prints a label and its items, at most the given number of them.
func (s *screen) list(label string, most int, items []string) {
	for i, item := range items {
		if i == most-1 && len(items) > most {
			s.field(label, 1, fmt.Sprintf("and %d more", len(items)-i))
			return
		}
		s.field(label, 2, item)
		label = ""
	}
}

func (s *screen) summary(r *oracles.Report) {
	s.line("%s", verdictSentence(r))
	s.field("Run", 1, runSentence(r))
	s.outcome("Business", r.Business, r, false)
	s.outcome("Protocol", r.Protocol, r, true)
	s.list("Thresholds", 5, thresholds(r))
	s.list("Missing", 5, missing(r))
	if r.Run == nil || r.Run.Scenario == "" { // a run is told by plan instead
		s.list("Entities", 8, entities(r))
	}
	s.line("")
	s.totals(r)
	s.backlog(r)
	s.list("Outages", 4, outages(r))
	s.field("Faults hit", 3, tally(r.Hits))
	s.list("Not tested", 3, notTested(r))
	s.latencies(r)
}

func verdictSentence(r *oracles.Report) string {
	switch r.Verdict {
	case oracles.Pass:
		return fmt.Sprintf("PASS: no promise was broken in %s.", counted(r.Counts.Requested, "operation"))
	case oracles.Fail:
		if len(r.Violations) == 0 {
			return "FAIL: a threshold was missed: " + thresholdsBy(r)[oracles.Fail][0].Threshold + "."
		}
		return fmt.Sprintf("FAIL: promises were broken: %s.", broken(r.Violations))
	default:
		return "INCONCLUSIVE: no broken promise was seen, but the evidence is not enough for a pass."
	}
}

func runSentence(r *oracles.Report) string {
	h := r.Run
	if h == nil || h.Scenario == "" {
		return ""
	}
	text := fmt.Sprintf("%s against %s, seed %d", h.Scenario, h.Target, h.Seed)
	if h.Rate > 0 {
		text += fmt.Sprintf(", %g/s for %s", h.Rate, span(float64(h.DurationMS)))
	}
	return text
}

// broken lists counts by invariant, in the order of reports.
func broken(counts map[oracles.Invariant]int) string {
	var parts []string
	for _, invariant := range oracles.Invariants() {
		if n := counts[invariant]; n > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", number(n), invariant))
		}
	}
	return strings.Join(parts, ", ")
}

func entities(r *oracles.Report) (lines []string) {
	for _, e := range r.Entities {
		what := e.Missing
		if len(e.Broken) > 0 {
			what = append([]string{broken(e.Broken)}, what...)
		}
		lines = append(lines, e.Entity+": "+strings.Join(what, "; "))
	}
	return lines
}

func (s *screen) outcome(label string, verdict oracles.Verdict, r *oracles.Report, protocol bool) {
	var items []string
	for _, invariant := range oracles.Invariants() {
		if n := r.Violations[invariant]; n > 0 && invariant.Protocol() == protocol {
			items = append(items, fmt.Sprintf("%s: %s %s (%s)", verdict, number(n), invariant, invariant.Meaning()))
		}
	}
	if len(items) == 0 {
		items = []string{verdict.String()}
	}
	s.list(label, 4, items)
}

func thresholdsBy(r *oracles.Report) map[oracles.Verdict][]oracles.ThresholdResult {
	by := map[oracles.Verdict][]oracles.ThresholdResult{}
	for _, th := range r.Thresholds {
		by[th.Verdict] = append(by[th.Verdict], th)
	}
	return by
}

// thresholds lists the worst first.
func thresholds(r *oracles.Report) []string {
	var items []string
	by := thresholdsBy(r)
	for _, th := range slices.Concat(by[oracles.Fail], by[oracles.Inconclusive], by[oracles.Pass]) {
		items = append(items, fmt.Sprintf("%s: %s (%s)", th.Verdict, th.Threshold, th.Detail))
	}
	return items
}

// evidenceGaps is what is missing, apart from the samples for thresholds, which come last.
func evidenceGaps(r *oracles.Report) []oracles.Missing {
	return r.Missing[:len(r.Missing)-len(thresholdsBy(r)[oracles.Inconclusive])]
}

func missing(r *oracles.Report) []string {
	var items []string
	for _, m := range r.Missing {
		var details []string
		if m.Count > 0 {
			details = append(details, number(m.Count))
		}
		if m.Example != "" {
			details = append(details, "such as "+m.Example)
		}
		items = append(items, m.Reason+either(len(details) > 0, " ("+strings.Join(details, ", ")+")", ""))
	}
	return items
}

func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, strings.TrimSpace(name+" "+number(counts[name])))
	}
	return strings.Join(parts, ", ")
}

func (s *screen) totals(r *oracles.Report) {
	c := r.Counts
	s.field("Operations", 2, fmt.Sprintf("%s requested = %s committed + %s rolled back + %s with no outcome",
		number(c.Requested), number(c.Committed), number(c.RolledBack), number(c.NoOutcome)))
	s.field("", 2, fmt.Sprintf("%s committed = %s delivered + %s undelivered; %s discarded%s",
		number(c.Committed), number(c.Delivered), number(c.Undelivered), number(c.Discarded),
		either(c.Revived > 0, ", "+number(c.Revived)+" revived", "")))
	if len(c.Topics) > 1 {
		s.list("Topics", 5, topics(r))
	}
	s.field("Applied", 2, tally(c.Applied))
	s.field("Transitions", 2, transitions(r))
	s.field("Races won", 1, tally(r.Races))
	if r.Rates.Seconds > 0 {
		s.field("Throughput", 1, fmt.Sprintf("%.1f committed/s over %s; %s", r.Throughput, span(r.Rates.Seconds*1000), counted(c.Errors, "failed request")))
	}
	if c.Checks == 0 && c.Duplicates > 0 {
		s.field("Duplicates", 1, number(c.Duplicates))
	}
	if c.Checks > 0 {
		s.field("Check-backs", 1, fmt.Sprintf("%s, %s answered; %.1f per checked half, at most %s; %s",
			number(c.Checks), number(c.Answers), r.Storm.ChecksPerHalf, number(r.Storm.MostChecks), counted(c.Duplicates, "duplicate")))
	}
}

func topics(r *oracles.Report) []string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(r.Counts.Topics)) {
		t := r.Counts.Topics[name]
		items = append(items, fmt.Sprintf("%s: %s committed = %s delivered + %s undelivered",
			topicName(name), number(t.Committed), number(t.Delivered), number(t.Undelivered)))
	}
	return items
}

func topicName(name string) string {
	return name + either(name == history.BurstTopic, " (not orders)", "")
}

func transitions(r *oracles.Report) string {
	counts := map[string]int{}
	for edge, n := range r.Counts.Transitions {
		from, to, _ := strings.Cut(edge, ">")
		counts[cmp.Or(from, "(new)")+"→"+to] += n
	}
	return tally(counts)
}

func (s *screen) backlog(r *oracles.Report) {
	if r.Counts.Halves == 0 {
		return
	}
	b := r.Backlog
	text := fmt.Sprintf("peak %s, final %s", number(b.Peak), number(b.Final))
	if b.Peak > 0 {
		text += fmt.Sprintf("; oldest %s; fewest checks left %s", span(b.OldestMS), number(b.ChecksLeft))
	}
	if r.NoProducerMS > 0 {
		text += "; no producer for " + span(r.NoProducerMS)
	}
	s.field("Backlog", 1, text)
	if b.Peak > 0 {
		s.field("", 1, fmt.Sprintf("0s %s %s", curve(r.BacklogSeries(), 60), span(r.End.Sub(r.Start).Seconds()*1000)))
	}
}

// curve draws the highest backlog in each of up to the given number of columns.
// Only an empty backlog is drawn as _.
func curve(points []oracles.BacklogPoint, most int) string {
	levels := []rune("_▁▂▃▄▅▆▇█")
	sizes := make([]int, min(most, len(points)))
	peak := 1
	for i, p := range points {
		column := i * len(sizes) / len(points)
		sizes[column], peak = max(sizes[column], p.Size), max(peak, p.Size)
	}
	var drawn strings.Builder
	for _, size := range sizes {
		drawn.WriteRune(levels[(size*(len(levels)-1)+peak-1)/peak])
	}
	return drawn.String()
}

func outages(r *oracles.Report) []string {
	var items []string
	for _, o := range r.Outages {
		text := fmt.Sprintf("%s at %s for %s", o.Name, span(o.StartMS), span(o.EndMS-o.StartMS))
		if o.Backlog > 0 {
			text += fmt.Sprintf("; %s undecided at its end, %s", number(o.Backlog), either(o.Drained, "drained in "+span(o.DrainMS), "never drained"))
		}
		if o.Drained && o.Backlog >= telling && o.DrainMS > 0 {
			text += fmt.Sprintf(", %s/s", number(int(float64(o.Backlog)/o.DrainMS*1000)))
		}
		if o.StallMS > 0 {
			text += "; consumers stalled for up to " + span(o.StallMS)
		}
		items = append(items, text)
	}
	return items
}

func notTested(r *oracles.Report) []string { return byReason(r.NotTested) }

// byReason gathers the names that share a reason.
func byReason(reasons map[string]string) []string {
	names := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(reasons)) {
		names[reasons[name]] = append(names[reasons[name]], name)
	}
	var items []string
	for _, reason := range slices.Sorted(maps.Keys(names)) {
		items = append(items, reason+": "+strings.Join(names[reason], ", "))
	}
	return items
}

func (s *screen) latencies(r *oracles.Report) {
	if len(r.Latency) == 0 {
		return
	}
	const row = "%-18s%11s%10s%10s%10s%10s%s"
	s.line("")
	s.line(row, "Latency in ms", "count", "p50", "p90", "p99", "max", "")
	for _, measure := range oracles.Measures() {
		l, ok := r.Latency[measure]
		if !ok {
			continue
		}
		ms := func(v float64) string { return either(l.Count > 0, milliseconds(v), "-") }
		notes := either(l.Unanswered > 0, "  +"+number(l.Unanswered)+" unanswered", "") +
			either(l.Overflow > 0, "  "+number(l.Overflow)+" off the scale", "")
		s.line(row, measure, number(l.Count), ms(l.P50), ms(l.P90), ms(l.P99), ms(l.Max), notes)
	}
}
