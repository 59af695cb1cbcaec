package results

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/checkback/checkback/oracles"
)

// telling is the least backlog whose drain shows the service's speed more than
// the broker's timers.
const telling = 1000

// timer is one of the broker's settings beside its default.
type timer struct{ Name, Run, Default string }

func defaultIntervalMS(r *oracles.Report) float64 {
	if strings.HasPrefix(headerOf(r).Versions["rocketmq"], "4.") {
		return 60_000
	}
	return oracles.DefaultCheckIntervalMS
}

func timersOf(r *oracles.Report) []timer {
	h := headerOf(r)
	stated := func(set bool, text string) string { return either(set, text, "not recorded") }
	return []timer{
		{"transactionTimeOut", stated(h.TransactionTimeoutMS > 0, span(float64(h.TransactionTimeoutMS))), span(oracles.DefaultTransactionTimeoutMS)},
		{"transactionCheckInterval", stated(h.CheckIntervalMS > 0, span(float64(h.CheckIntervalMS))), span(defaultIntervalMS(r))},
		{"transactionCheckMax", stated(h.CheckMax > 0, number(h.CheckMax)), number(oracles.DefaultCheckMax)},
	}
}

// forecast says what the drain of the largest backlog means at the broker's default timers.
func forecast(r *oracles.Report) []string {
	interval := defaultIntervalMS(r)
	// The broker may discard a half in the round of its last check-back.
	budget := (oracles.DefaultCheckMax - 1) * interval
	lines := []string{fmt.Sprintf("The broker may discard a half that goes unanswered for %s: %d rounds of %s.", span(budget), oracles.DefaultCheckMax-1, span(interval))}
	var largest oracles.Outage
	for _, o := range r.Outages {
		if o.Drained && o.DrainMS > 0 && o.Backlog > largest.Backlog {
			largest = o
		}
	}
	switch {
	case r.Counts.Discarded > 0:
		return append(lines, "Halves were discarded in this run, so it gives no drain rate.")
	case largest.Backlog == 0:
		return append(lines, "No backlog drained after an outage in this run, so it gives no drain rate. The scenario backlog measures one.")
	}
	drains := float64(largest.Backlog) / largest.DrainMS
	grows := float64(largest.Backlog) / cmp.Or(largest.EndMS-largest.StartMS, largest.DrainMS)
	bound := either(largest.Backlog < telling, "at least", "about")
	lines = append(lines,
		fmt.Sprintf("Measured: %s halves were undecided when %s ended, and drained in %s, %.1f/s. If all came during it, they grew by %.1f/s.",
			number(largest.Backlog), largest.Name, span(largest.DrainMS), drains*1000, grows*1000),
		fmt.Sprintf("At those rates the check budget survives an outage of %s %s: the outage and its drain together must fit in %s.",
			bound, span(budget/(1+grows/drains)), span(budget)),
		fmt.Sprintf("A check storm needs a backlog of %s %s halves: more than drain in one round.", bound, number(int(drains*interval))))
	if largest.Backlog < telling {
		lines = append(lines, "So small a backlog mostly waits for the broker's timers, and the true figures may be far higher. The scenario backlog measures them.")
	}
	return lines
}
