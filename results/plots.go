package results

import (
	"image/color"
	"math"
	"slices"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results/internal/chart"
)

// Sizes of charts, in points.
const (
	wideChart   = 720
	narrowChart = 300
	smallChart  = 300
	panelHeight = 104
	plotHeight  = 170
	mostLanes   = 12
)

// percentileCurve ends where the unanswered begin, as they rank last.
func percentileCurve(r *oracles.Report, m oracles.Measure) []chart.Point {
	const steps = 120
	l := r.Latency[m]
	if l.Count == 0 {
		return nil
	}
	end := float64(l.Count+l.Unanswered) / float64(max(l.Unanswered, 1))
	points := make([]chart.Point, steps+1)
	for i := range points {
		x := math.Pow(end, float64(i)/steps)
		points[i] = chart.Point{X: x, Y: min(r.Percentile(m, 100-100/x), l.Max)}
	}
	if points[steps].Y = l.Max; l.Unanswered == 0 {
		points = append(points, chart.Point{X: max(end, 10), Y: l.Max})
	}
	return points
}

func percentileChart(r *oracles.Report, m oracles.Measure) chart.Chart {
	l := r.Latency[m]
	all := l.Count + l.Unanswered
	c := chart.Chart{Title: string(m), Height: plotHeight, X: chart.Percentiles(all)}
	c.Series = []chart.Series{{Colour: chart.Blue, Points: percentileCurve(r, m)}}
	c.Y = chart.Durations(chart.Range(c.Series))
	if l.Unanswered > 0 {
		from := float64(all) / float64(l.Unanswered)
		c.Bands = []chart.Band{{From: from, To: c.X.Max, Colour: chart.Red}}
		c.Series = append(c.Series, chart.Series{
			Name: number(l.Unanswered) + " unanswered", Colour: chart.Red, Style: chart.Crosses, Points: []chart.Point{{X: from, Y: c.Y.Max}},
		})
	}
	return c
}

func percentileCharts(r *oracles.Report) (charts []chart.Chart) {
	for _, m := range measuresOf(r) {
		charts = append(charts, percentileChart(r, m))
	}
	return charts
}

// measuresOf lists those that any of the reports has, in the usual order.
func measuresOf(reports ...*oracles.Report) []oracles.Measure {
	return slices.DeleteFunc(oracles.Measures(), func(m oracles.Measure) bool {
		return !slices.ContainsFunc(reports, func(r *oracles.Report) bool { _, ok := r.Latency[m]; return ok })
	})
}

// timeCharts share one time axis and the bands of the outages.
func timeCharts(r *oracles.Report) []chart.Chart {
	if len(r.Activity) == 0 {
		return nil
	}
	lanes, bands := outageLanes(r)
	var charts []chart.Chart
	if lanes = append(lanes, noProducerLanes(r)...); len(lanes) > 0 {
		charts = append(charts, chart.Chart{Title: "Outages", Height: 42 + 15*float64(len(lanes)), Lanes: lanes})
	}
	panels := []chart.Chart{rateChart(r)}
	if r.Counts.Halves > 0 {
		panels = append(panels, backlogCharts(r)...)
	}
	if r.Counts.Checks > 0 {
		panels = append(panels, checkCharts(r)...)
	}
	for _, c := range panels {
		c.Height, c.Bands = panelHeight, bands
		charts = append(charts, c)
	}
	for i := range charts {
		charts[i].X = chart.Linear(secondsInto(r, r.End), 8, inSeconds)
	}
	return charts
}

func secondsInto(r *oracles.Report, t history.Time) float64 { return t.Sub(r.Start).Seconds() }

func inSeconds(v float64) string { return chart.Plain(v) + " s" }

func wholeNumber(v float64) string { return number(int(v)) }

// addBand joins bands that the eye could not tell apart, which bounds their number.
func addBand(r *oracles.Report, bands []chart.Band, b chart.Band) []chart.Band {
	if last := len(bands) - 1; last >= 0 && b.From-bands[last].To < secondsInto(r, r.End)/200 {
		bands[last].To = max(bands[last].To, b.To)
		return bands
	}
	return append(bands, b)
}

func outageLanes(r *oracles.Report) (lanes []chart.Lane, all []chart.Band) {
	for _, o := range r.Outages {
		name := cut(plain(o.Name), 30)
		i := slices.IndexFunc(lanes, func(l chart.Lane) bool { return l.Name == name })
		switch {
		case i >= 0:
		case len(lanes) < mostLanes:
			i, lanes = len(lanes), append(lanes, chart.Lane{Name: name})
		default:
			i, lanes[mostLanes-1].Name = mostLanes-1, "others"
		}
		b := chart.Band{From: o.StartMS / 1000, To: o.EndMS / 1000, Colour: chart.Orange}
		lanes[i].Bands, all = addBand(r, lanes[i].Bands, b), addBand(r, all, b)
	}
	return lanes, all
}

func noProducerLanes(r *oracles.Report) []chart.Lane {
	lane := chart.Lane{Name: "no producer registered"}
	for _, s := range r.NoProducer {
		lane.Bands = addBand(r, lane.Bands, chart.Band{From: secondsInto(r, s.From), To: secondsInto(r, s.To), Colour: chart.Red})
	}
	if len(lane.Bands) == 0 {
		return nil
	}
	return []chart.Lane{lane}
}

// overTime makes a series of the intervals. Dots and crosses leave zeros out.
func overTime(r *oracles.Report, name string, colour color.NRGBA, style chart.Style, value func(oracles.Interval) float64) chart.Series {
	s := chart.Series{Name: name, Colour: colour, Style: style}
	for _, in := range r.Activity {
		if v := value(in); v > 0 || style == chart.Line || style == chart.Area {
			s.Points = append(s.Points, chart.Point{X: secondsInto(r, (in.From+in.To)/2), Y: v})
		}
	}
	return s
}

func amountChart(title string, label func(float64) string, series ...chart.Series) chart.Chart {
	_, top := chart.Range(series)
	return chart.Chart{Title: title, Y: chart.Amounts(top, label), Series: series}
}

func rateChart(r *oracles.Report) chart.Chart {
	seconds := secondsInto(r, r.Activity[0].To)
	return amountChart("Operations per second", wholeNumber,
		overTime(r, "offered", chart.Grey, chart.Area, func(in oracles.Interval) float64 { return float64(in.Requested) / seconds }),
		overTime(r, "committed", chart.Blue, chart.Line, func(in oracles.Interval) float64 { return float64(in.Committed) / seconds }))
}

func backlogCharts(r *oracles.Report) []chart.Chart {
	size, age := chart.Series{Colour: chart.Blue, Style: chart.Area}, chart.Series{Colour: chart.Blue}
	for _, p := range r.BacklogSeries() {
		size.Points = append(size.Points, chart.Point{X: secondsInto(r, p.T), Y: float64(p.Size)})
		age.Points = append(age.Points, chart.Point{X: secondsInto(r, p.T), Y: p.Oldest.Seconds()})
	}
	return []chart.Chart{amountChart("UNKNOWN backlog: halves that await a decision", wholeNumber, size), amountChart("Age of the oldest of them", inSeconds, age)}
}

func checkCharts(r *oracles.Report) []chart.Chart {
	latency := chart.Chart{Title: "Check-back latency", Series: []chart.Series{
		overTime(r, "max", chart.Grey, chart.Dots, func(in oracles.Interval) float64 { return in.MaxMS }),
		overTime(r, "median", chart.Blue, chart.Dots, func(in oracles.Interval) float64 { return in.MedianMS }),
	}}
	latency.Y = chart.Durations(chart.Range(latency.Series))
	latency.Series = append(latency.Series, overTime(r, "unanswered", chart.Red, chart.Crosses,
		func(in oracles.Interval) float64 { return float64(min(in.Unanswered, 1)) * latency.Y.Max }))
	return []chart.Chart{latency, amountChart("Checks per half: the most so far, of those checked", wholeNumber,
		overTime(r, "", chart.Blue, chart.Dots, func(in oracles.Interval) float64 { return float64(in.MostChecks) }))}
}
