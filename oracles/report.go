package oracles

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/checkback/checkback/oracles/history"
)

// Report is the judgement of one history.
type Report struct {
	Summary
	// Start and End are the times of the first and the last event.
	Start, End history.Time
	// NoProducer lists when some producer group could not be checked back.
	NoProducer []Span
}

// Span is the time from From up to To.
type Span struct{ From, To history.Time }

// BacklogPoint is the UNKNOWN backlog at one instant.
type BacklogPoint struct {
	T          history.Time
	Size       int
	Oldest     time.Duration
	ChecksLeft int // the least that any half has left; the whole budget if Size is 0
}

// Histogram returns a measure's samples in microseconds, or nil if it has none.
func (r *Report) Histogram(m Measure) *hdrhistogram.Histogram { return nil }

// Percentile returns the p-th percentile (0 to 100) of a measure in
// milliseconds, with what went unanswered ranked as +Inf. It is NaN if there
// is nothing to rank.
func (r *Report) Percentile(m Measure, p float64) float64 { return 0 }

// BacklogSeries samples the backlog from Start to End.
func (r *Report) BacklogSeries() []BacklogPoint { return nil }
