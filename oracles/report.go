package oracles

import "github.com/checkback/checkback/oracles/history"

// Report is the judgement of one history.
type Report struct {
	Summary
	// Start and End are the times of the first and the last event, headers aside.
	Start, End history.Time
	// NoProducer lists when some producer group could not be checked back.
	NoProducer []Span
	// Activity divides the history into equal intervals; see Judge.KeepActivity.
	Activity []Interval

	samples [len(measures)]samples
	backlog backlog
}

// Span is the time from From up to To.
type Span struct{ From, To history.Time }
