package oracles

import (
	"slices"
	"time"

	"github.com/checkback/checkback/oracles/history"
)

// Interval is what happened in one stretch of a history, the warm-up included.
type Interval struct {
	Span
	Requested, Committed int // operations
	// Checks counts the check-backs sent, and MostChecks is the most that one of
	// their halves had had by then.
	Checks, MostChecks int
	// Of those that reached the service: how many got no answer, and how long
	// the others took.
	Unanswered      int
	MedianMS, MaxMS float64

	latencies []float32
}

// mostIntervals bounds a report's Activity.
const mostIntervals = 300

// KeepActivity makes reports fill in their Activity.
func (j *Judge) KeepActivity() { j.keepActivity = true }

// divideTime makes intervals of whole seconds, unless the history is short.
func (t *trial) divideTime() {
	r := t.report
	if !t.keepActivity || r.Start == r.End {
		return
	}
	const second = history.Time(time.Second / time.Microsecond)
	length := r.End - r.Start
	step := second * (1 + length/(second*mostIntervals))
	if length < 10*second {
		step = 1 + length/10
	}
	for at := r.Start; at <= r.End; at += step {
		r.Activity = append(r.Activity, Interval{Span: Span{at, at + step}})
	}
}

// interval returns the one that holds an instant, or nil.
func (t *trial) interval(at history.Time) *Interval {
	r := t.report
	if len(r.Activity) == 0 || at < r.Start || at > r.End {
		return nil
	}
	return &r.Activity[(at-r.Start)/(r.Activity[0].To-r.Start)]
}

func (t *trial) noteOperation() {
	if in := t.interval(t.op.from); in != nil {
		in.Requested++
	}
	if in := t.interval(t.op.fate.at); in != nil && t.op.fate.outcome() == history.Committed {
		in.Committed++
	}
}

func (t *trial) noteCheck(at history.Time, nth int) {
	if in := t.interval(at); in != nil {
		in.Checks, in.MostChecks = in.Checks+1, max(in.MostChecks, nth)
	}
}

func (t *trial) measureAnswer(asked, answered history.Time) {
	t.measure(checkbackLatency, asked, answered)
	if in := t.interval(asked); in != nil {
		in.latencies = append(in.latencies, float32(millis(max(answered-asked, 1))))
	}
}

func (t *trial) measureNoAnswer(asked history.Time) {
	t.unanswered(checkbackLatency, 1)
	if in := t.interval(asked); in != nil {
		in.Unanswered++
	}
}

func (t *trial) reportActivity() {
	for i := range t.report.Activity {
		if in := &t.report.Activity[i]; len(in.latencies) > 0 {
			slices.Sort(in.latencies)
			n := len(in.latencies)
			in.MedianMS, in.MaxMS, in.latencies = float64(in.latencies[rank(50, n)-1]), float64(in.latencies[n-1]), nil
		}
	}
}
