package results

import (
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/results/internal/chart"
)

func (c *Comparison) sentence() string {
	switch c.Verdict {
	case oracles.Fail:
		return "WORSE than the base: " + strings.Join(c.Worse, ", ") + "."
	case oracles.Pass:
		return "NO WORSE: no new violation" + either(c.timed, ", and no regression beyond noise.", "; too few samples to compare latency.") +
			either(c.next.Verdict == oracles.Fail, " The new run itself fails.", "")
	default:
		return "NOT COMPARABLE: no new violation, but the figures cannot be judged."
	}
}

// Print prints the comparison as a table.
func (c *Comparison) Print(w io.Writer) error {
	var s screen
	s.lines = append(s.lines, wrap(c.sentence(), screenColumns)...)
	s.field("Base", 1, c.base.Verdict.String()+either(runSentence(c.base) != "", ": "+runSentence(c.base), ""))
	s.field("New", 1, c.next.Verdict.String()+either(runSentence(c.next) != "", ": "+runSentence(c.next), ""))
	s.list("Obstacles", 10, c.Obstacles)
	s.list("Notes", 10, c.notes)
	const row = "%-32s%12s%12s  %s"
	s.line("")
	s.line(row, "", "base", "new", "")
	for _, r := range c.rows {
		s.line(row, r.Name, r.Base, r.New, either(r.Worse, strings.ToUpper(r.Judgement), r.Judgement))
	}
	return s.print(w)
}

type comparePage struct {
	*Comparison
	Sentence string
	Sides    []comparedSide
	Notes    []string
	Rows     []comparedRow
	Charts   [][]chart.Chart
}

type comparedSide struct {
	Title, Path string
	Report      *oracles.Report
	Facts       []fact
}

// WritePage writes the comparison as one HTML file, which replaces only an
// earlier comparison. The page names the runs as base and next.
func (c *Comparison) WritePage(path, base, next string) error {
	p := comparePage{Comparison: c, Sentence: c.sentence(), Notes: c.notes, Rows: c.rows}
	p.Sides = []comparedSide{{"Base", base, c.base, runFacts(c.base)}, {"New", next, c.next, runFacts(c.next)}}
	for _, m := range measuresOf(c.base, c.next) {
		p.Charts = append(p.Charts, c.overlays(m))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return writeAll(map[string]output{path: {"<title>checkback: comparison", func(w io.Writer) error {
		return pages().ExecuteTemplate(w, "compare.html", p)
	}}})
}

func (c *Comparison) overlays(m oracles.Measure) []chart.Chart {
	both := func(style chart.Style, points func(*oracles.Report, oracles.Measure) []chart.Point) []chart.Series {
		return []chart.Series{
			{Name: "base", Colour: chart.Blue, Style: style, Points: points(c.base, m)},
			{Name: "new", Colour: chart.Orange, Style: style, Points: points(c.next, m)},
		}
	}
	a, b := c.base.Latency[m], c.next.Latency[m]
	curves := chart.Chart{Title: "by percentile", Height: plotHeight, X: chart.Percentiles(max(a.Count+a.Unanswered, b.Count+b.Unanswered)), Series: both(chart.Line, percentileCurve)}
	curves.Y = chart.Durations(chart.Range(curves.Series))
	bars := amountChart(string(m), func(v float64) string { return chart.Plain(v) + "%" }, both(chart.Area, histogramOutline)...)
	bars.Height, bars.X = plotHeight, curves.Y
	return []chart.Chart{bars, curves}
}

// histogramOutline traces the percentage of samples in bins of equal ratio.
func histogramOutline(r *oracles.Report, m oracles.Measure) (points []chart.Point) {
	const binsPerDecade = 10
	h := r.Histogram(m)
	if h == nil {
		return nil
	}
	shares := map[float64]float64{}
	for _, bar := range h.Distribution() {
		if bar.Count > 0 {
			shares[math.Floor(binsPerDecade*math.Log10(float64(bar.To)/microsPerMilli))] += 100 * float64(bar.Count) / float64(h.TotalCount())
		}
	}
	bins := slices.Sorted(maps.Keys(shares))
	for bin := bins[0]; bin <= bins[len(bins)-1]+1; bin++ {
		edge := math.Pow(10, bin/binsPerDecade)
		points = append(points, chart.Point{X: edge, Y: shares[bin-1]}, chart.Point{X: edge, Y: shares[bin]})
	}
	return points
}
