package oracles

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ThresholdResult says whether a history kept one limit.
type ThresholdResult struct {
	Threshold string  `json:"threshold"`
	Verdict   Verdict `json:"verdict"`
	// Detail is what was measured, or why nothing could be.
	Detail string `json:"detail"`
}

// unit is what a threshold's limit counts.
type unit uint8

const (
	count unit = iota
	milliseconds
	perSecond
)

// reading is a figure as far as the history shows it.
type reading struct {
	value float64
	// least is the best that the figure could prove to be, were the history to go on.
	least float64
	lacks string // why there is no figure
}

func exactly[T int | float64](v T) reading { return reading{value: float64(v), least: float64(v)} }

// gauge is a figure that can have a threshold.
type gauge struct {
	unit unit
	read func(*Report) reading
}

var gauges = map[string]gauge{
	"backlog.peak":   {count, ofBacklog(func(b Backlog) reading { return exactly(b.Peak) })},
	"backlog.final":  {count, ofBacklog(func(b Backlog) reading { return reading{value: float64(b.Final)} })},
	"backlog.oldest": {milliseconds, ofBacklog(func(b Backlog) reading { return exactly(b.OldestMS) })},
	"drain":          {milliseconds, (*Report).longestDrain},
	"stall":          {milliseconds, (*Report).longestStall},
	"discards":       {count, func(r *Report) reading { return exactly(r.Counts.Discarded) }},
	"duplicates":     {count, func(r *Report) reading { return exactly(r.Counts.Duplicates) }},
	"errors":         {count, func(r *Report) reading { return exactly(r.Counts.Errors) }},
	"throughput":     {perSecond, (*Report).throughput},
}

func ofBacklog(read func(Backlog) reading) func(*Report) reading {
	return func(r *Report) reading {
		if r.Counts.Halves == 0 {
			return reading{lacks: "there was no half message"}
		}
		return read(r.Backlog)
	}
}

func (r *Report) longestDrain() (longest reading) {
	if len(r.Outages) == 0 || r.Counts.Halves == 0 {
		return reading{lacks: "there was no outage, or no half message"}
	}
	for _, o := range r.Outages {
		drain := exactly(o.DrainMS)
		if !o.Drained {
			drain = reading{value: math.Inf(1), least: millis(r.End-r.Start) - o.EndMS}
		}
		longest.value, longest.least = max(longest.value, drain.value), max(longest.least, drain.least)
	}
	return longest
}

func (r *Report) longestStall() reading {
	longest := 0.0
	for _, o := range r.Outages {
		longest = max(longest, o.StallMS)
	}
	if longest == 0 {
		return reading{lacks: "no ordered message met an outage"}
	}
	return exactly(longest)
}

func (r *Report) throughput() reading {
	if r.Rates.Seconds == 0 {
		return reading{lacks: "the load has no length"}
	}
	return exactly(r.Throughput)
}

// leastSamples is the fewest that any percentile but the maximum is judged on.
const leastSamples = 10

// percentileGauge needs a sample on either side of the percentile.
func percentileGauge(m Measure, p float64) gauge {
	needed := 1
	if p < 100 {
		needed = max(leastSamples, int(math.Ceil(100/min(p, 100-p)-1e-3)))
	}
	return gauge{milliseconds, func(r *Report) reading {
		s := r.samplesOf(m)
		all := s.count + s.unanswered
		if all < needed {
			return reading{lacks: fmt.Sprintf("too few samples: %d, and it needs %d", all, needed)}
		}
		got := reading{value: r.Percentile(m, p)}
		if place := rank(p, all) - s.unanswered; place > 0 {
			got.least = s.at(place)
		}
		return got
	}}
}

// threshold is a parsed limit.
type threshold struct {
	gauge
	strict bool
	limit  float64
}

var (
	thresholdForm  = regexp.MustCompile(`^([\w.]+)\s*([<>]=?)\s*(\S.*)$`)
	percentileForm = regexp.MustCompile(`^p(?:(99)(9{1,3})|(\d{1,2})(?:\.(\d{1,3}))?)$`)
)

// CheckThreshold returns an error unless text is a limit that a header may hold,
// such as "checkback_latency.p99 <= 200ms".
func CheckThreshold(text string) error {
	if _, err := parseThreshold(text); err != nil {
		return fmt.Errorf("threshold %q: %w", text, err)
	}
	return nil
}

func parseThreshold(text string) (th threshold, err error) {
	parts := thresholdForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return th, fmt.Errorf("want a name, <= and a limit, such as %q; in a shell, put it in quotes", "checkback_latency.p99 <= 200ms")
	}
	name, sign, limit := parts[1], parts[2], strings.ReplaceAll(parts[3], " ", "")
	if th.gauge, err = findGauge(name); err != nil {
		return th, err
	}
	want := "<"
	if th.unit == perSecond {
		want, limit = ">", strings.TrimSuffix(limit, "/s")
	}
	if !strings.HasPrefix(sign, want) {
		return th, fmt.Errorf("%s takes %s= or %s", name, want, want)
	}
	th.strict = sign == want
	if th.unit == milliseconds {
		d, err := time.ParseDuration(limit)
		if th.limit = float64(d) / float64(time.Millisecond); err != nil || d < 0 {
			return th, fmt.Errorf("want a time with its unit, such as 200ms or 30s, found %q", parts[3])
		}
	} else if th.limit, err = strconv.ParseFloat(limit, 64); err != nil || math.IsNaN(th.limit) || th.limit < 0 || math.IsInf(th.limit, 0) {
		return th, fmt.Errorf("want a number, 0 or more, found %q", parts[3])
	}
	return th, nil
}

func findGauge(name string) (gauge, error) {
	if g, ok := gauges[name]; ok {
		return g, nil
	}
	measure, which, _ := strings.Cut(name, ".")
	if !slices.Contains(measures[:], Measure(measure)) {
		return gauge{}, fmt.Errorf("unknown name %q; use one of %v, or a percentile of one of %v, as in visibility.p99",
			name, slices.Sorted(maps.Keys(gauges)), measures)
	}
	p := 0.0
	if digits := percentileForm.FindStringSubmatch(which); digits != nil {
		p, _ = strconv.ParseFloat(digits[1]+digits[3]+"."+digits[2]+digits[4], 64) // the pattern admits only numbers
	} else if which == "max" || which == "p100" {
		p = 100
	}
	if p == 0 {
		return gauge{}, fmt.Errorf("%s needs a percentile, such as .p50, .p99, .p99.9 or .max", measure)
	}
	return percentileGauge(Measure(measure), p), nil
}

func (th threshold) keptBy(v float64) bool {
	if v == th.limit {
		return !th.strict
	}
	return v < th.limit != (th.unit == perSecond)
}

func (th threshold) spell(v float64) string {
	switch {
	case math.IsInf(v, 1):
		return "infinite: no answer, or no end"
	case th.unit == milliseconds:
		return strconv.FormatFloat(math.Round(v*1000)/1000, 'f', -1, 64) + " ms"
	case th.unit == perSecond:
		return fmt.Sprintf("%.2f/s", v)
	default:
		return fmt.Sprintf("%.0f", v)
	}
}

// judgeThreshold calls it a miss only if neither further events nor a harness
// that kept up could have changed that.
func (t *trial) judgeThreshold(text string) (Verdict, string) {
	th, err := parseThreshold(text)
	if err != nil {
		return Inconclusive, err.Error()
	}
	got := th.read(t.report)
	if got.lacks != "" {
		return Inconclusive, got.lacks
	}
	measured := "measured " + th.spell(got.value)
	cutShort := !t.settled && t.header.DurationMS > 0
	switch {
	case th.keptBy(got.value):
		return Pass, measured
	case cutShort || t.doubted || t.behind:
		return Inconclusive, measured + ", but in a run that is itself in doubt"
	case !t.settled && th.keptBy(got.least):
		return Inconclusive, measured + ", but the history is not settled"
	default:
		return Fail, measured
	}
}

// reportThresholds comes last, as it leaves the business and protocol outcomes alone.
func (t *trial) reportThresholds() {
	r := t.report
	for _, text := range union(nil, t.header.Thresholds) {
		verdict, detail := t.judgeThreshold(text)
		r.Thresholds = append(r.Thresholds, ThresholdResult{text, verdict, detail})
		if r.Verdict = r.Verdict.Worse(verdict); verdict == Inconclusive {
			r.Missing = append(r.Missing, Missing{Reason: fmt.Sprintf("the threshold %s cannot be judged: %s", text, detail)})
		}
	}
}
