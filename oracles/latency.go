package oracles

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/checkback/checkback/oracles/history"
)

// Indexes of measures.
const (
	checkbackLatency = iota
	firstCheckWait
	resolution
	sendLatency
	visibility
	timerLateness
	timerEffect
	gapWait
)

const (
	// Histograms run from a microsecond to a day, to three significant digits.
	// That is 11 binary digits.
	highest         = int64(24 * time.Hour / time.Microsecond)
	digits          = 3
	significantBits = 11
	// fewSamples are kept in a list: a histogram costs more than a small history.
	fewSamples = 1024
)

// samples holds one measure, in microseconds.
type samples struct {
	few       []int64 // sorted, once reported
	histogram *hdrhistogram.Histogram
	max       int64

	count, unanswered, overflow int
}

func (t *trial) measure(m int, from, to history.Time) {
	if !t.op.warmup {
		t.report.samples[m].add(int64(to - from))
	}
}

func (t *trial) unanswered(m, n int) {
	if !t.op.warmup {
		t.report.samples[m].unanswered += n
	}
}

func (s *samples) add(v int64) {
	v = max(v, 1)
	s.count++
	s.max = max(s.max, v)
	s.overflow += one(v > highest)
	v = min(v, highest)
	if s.histogram != nil {
		_ = s.histogram.RecordValue(v) // it is in range
	} else if s.few = append(s.few, v); len(s.few) > fewSamples {
		s.histogram, s.few = histogramOf(s.few), nil
	}
}

func histogramOf(values []int64) *hdrhistogram.Histogram {
	h := hdrhistogram.New(1, highest, digits)
	for _, v := range values {
		_ = h.RecordValue(v) // it is in range
	}
	return h
}

// rank is the place, from 1, of the p-th percentile among n values.
func rank(p float64, n int) int {
	return min(max(int(math.Ceil(math.Nextafter(p, 0)*float64(n)/100)), 1), n)
}

// at returns the sample of a rank in milliseconds, as the histogram rounds it,
// but never above the largest.
func (s *samples) at(rank int) float64 {
	var v int64
	switch {
	case rank >= s.count:
		v = s.max
	case s.histogram != nil:
		v = s.histogram.ValueAtPercentile((float64(rank) - 0.25) / float64(s.count) * 100)
	default:
		v = s.few[rank-1]
		v |= 1<<max(bits.Len64(uint64(v))-significantBits, 0) - 1
	}
	return millis(history.Time(min(v, s.max)))
}

func (t *trial) reportLatencies() {
	r := t.report
	r.Latency = map[Measure]Latency{}
	for i, m := range measures {
		s := &r.samples[i]
		if s.count+s.unanswered == 0 {
			continue
		}
		slices.Sort(s.few)
		at := func(p float64) float64 { return s.at(rank(p, s.count)) }
		r.Latency[m] = Latency{
			Count: s.count, P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: at(100),
			Unanswered: s.unanswered, Overflow: s.overflow,
		}
	}
}

func (r *Report) samplesOf(m Measure) *samples {
	if i := slices.Index(measures[:], m); i >= 0 {
		return &r.samples[i]
	}
	return &samples{}
}

// Histogram returns a new histogram of a measure's samples, in microseconds,
// or nil if it has none.
func (r *Report) Histogram(m Measure) *hdrhistogram.Histogram {
	s := r.samplesOf(m)
	if s.count == 0 {
		return nil
	}
	h := histogramOf(s.few)
	if s.histogram != nil {
		h.Merge(s.histogram)
	}
	return h
}

// Percentile returns the p-th percentile (0 to 100) of a measure in
// milliseconds, with what went unanswered ranked as +Inf. It is NaN if there
// is nothing to rank.
func (r *Report) Percentile(m Measure, p float64) float64 {
	s := r.samplesOf(m)
	switch place := rank(p, s.count+s.unanswered); {
	case place == 0:
		return math.NaN()
	case place > s.count:
		return math.Inf(1)
	default:
		return s.at(place)
	}
}

// AnsweredPercentile is like Percentile, but leaves out what went unanswered, as
// the summary does.
func (r *Report) AnsweredPercentile(m Measure, p float64) float64 {
	s := r.samplesOf(m)
	if s.count == 0 {
		return math.NaN()
	}
	return s.at(rank(p, s.count))
}
