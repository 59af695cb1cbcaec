package oracles

import "github.com/checkback/checkback/oracles/history"

// SummaryFormat is the version of a Summary's JSON form.
const SummaryFormat = 1

// Summary is the content of summary.json. Times are in milliseconds.
type Summary struct {
	Format  int     `json:"format"`
	Verdict Verdict `json:"verdict"`
	// Business and Protocol judge the two families of invariants apart.
	Business Verdict `json:"business"`
	Protocol Verdict `json:"protocol"`
	// Violations counts, for each broken invariant, the messages that broke it.
	Violations map[Invariant]int `json:"violations"`
	// Missing says what stands between this history and a pass, violations
	// aside. It is never empty if the verdict is Inconclusive.
	Missing []Missing `json:"missing,omitempty"`
	Settled bool      `json:"settled"`
	// Thresholds count in the Verdict, but in neither of the two outcomes.
	Thresholds []ThresholdResult `json:"thresholds,omitempty"`

	Counts Counts `json:"counts"`
	// Throughput is operations committed per second of load.
	Throughput float64 `json:"throughput"`
	Rates      Rates   `json:"rates"`
	// Latency has the measures for which there is anything to report.
	Latency map[Measure]Latency `json:"latency_ms"`
	Backlog Backlog             `json:"backlog"`
	Storm   Storm               `json:"storm"`
	// NoProducerMS is how long some producer group could not be checked back.
	NoProducerMS float64 `json:"no_producer_ms"`

	// Hits counts the operations that each per-message fault hit, and the
	// operations that were open during each outage.
	Hits map[string]int `json:"hits,omitempty"`
	// NotTested gives the reason for each fault that cannot apply to the target.
	NotTested map[string]string `json:"not_tested,omitempty"`
	Outages   []Outage          `json:"outages,omitempty"`
	// Races counts the orders whose payment was made to race their timer, by the
	// state that they first moved to.
	Races map[string]int `json:"races,omitempty"`

	// Findings holds a few examples for each invariant and plan, simplest
	// plan first. Violations and Plans have the exact counts.
	Findings []Finding `json:"findings,omitempty"`
	// Entities lists the first 1,000, by name, that broke an invariant or lack evidence.
	Entities []EntityResult `json:"entities,omitempty"`
	// Plans is the result by plan, simplest first.
	Plans []PlanResult `json:"plans,omitempty"`

	// Run is the history's header, if it has one.
	Run *history.Header `json:"run,omitempty"`
}

// Missing is one reason why a history cannot pass.
type Missing struct {
	Reason  string `json:"reason"`
	Count   int    `json:"count,omitempty"`   // how many messages or entities it concerns
	Example string `json:"example,omitempty"` // one of them
}

// Totals follows operations, or the messages of one topic, from start to end:
//
//	Requested = Committed + RolledBack + NoOutcome
//	Committed = Delivered + Undelivered
type Totals struct {
	Requested int `json:"requested"`
	// Committed includes acknowledged sends that have no local transaction.
	Committed  int `json:"committed"`
	RolledBack int `json:"rolled_back"`
	NoOutcome  int `json:"no_outcome"`
	// An operation is delivered once all of its committed messages are.
	Delivered   int `json:"delivered"`
	Undelivered int `json:"undelivered"`
	// Discarded counts those with a half that the broker gave up on.
	Discarded int `json:"discarded"`
}

// Counts says how much happened. An operation is all that carries one id.
type Counts struct {
	Totals // of operations, those of the warm-up included, the harness's own timers not
	// Applied counts, for each consumer, the messages that it applied.
	Applied map[string]int `json:"applied"`
	// Topics has the totals of messages, if the history names topics.
	Topics map[string]Totals `json:"topics,omitempty"`

	Warmup   int `json:"warmup"` // operations left out of latencies and rates
	Errors   int `json:"errors"` // operations whose reply was an error
	Messages int `json:"messages"`
	Delayed  int `json:"delayed"` // messages with a due time
	Ordered  int `json:"ordered"` // messages with a group or a version
	Halves   int `json:"halves"`
	Checks   int `json:"checks"`
	Answers  int `json:"answers"`
	Revived  int `json:"revived"`
	Skipped  int `json:"skipped"` // versions that reconciliation gave up
	// Transitions counts changes of state, by "from>to".
	Transitions map[string]int `json:"transitions,omitempty"`

	// Allowed, and counted.
	Duplicates            int `json:"duplicates"`      // deliveries after the first to the same receiver
	RepeatedChecks        int `json:"repeated_checks"` // check-backs after a half's first
	UnacknowledgedArrived int `json:"unacknowledged_arrived"`
	DeliveredAndDiscarded int `json:"delivered_and_discarded"`
}

// Rates are operations per second of load. The load starts after the warm-up
// and lasts as long as the header says, or else until the last start or commit.
// What commits later counts only as requested.
type Rates struct {
	Seconds   float64 `json:"seconds"`
	Requested float64 `json:"requested"`
	Committed float64 `json:"committed"`
	Delivered float64 `json:"delivered"`
}

// Latency describes one measure. The percentiles are of the Count samples.
type Latency struct {
	Count int     `json:"count"`
	P50   float64 `json:"p50"`
	P90   float64 `json:"p90"`
	P99   float64 `json:"p99"`
	P999  float64 `json:"p999"`
	Max   float64 `json:"max"`
	// Unanswered counts the check-backs, or requests, that got no answer.
	Unanswered int `json:"unanswered,omitempty"`
	// Overflow counts samples too large for the histogram, which holds them
	// at its highest value.
	Overflow int `json:"overflow,omitempty"`
}

// Backlog describes the halves whose fate the broker does not know.
type Backlog struct {
	Peak     int     `json:"peak"`
	Final    int     `json:"final"`
	OldestMS float64 `json:"oldest_ms"`
	// ChecksLeft is the least check budget that any of them had left.
	ChecksLeft int `json:"checks_left"`
}

// Storm has the signs of a check storm.
type Storm struct {
	CheckedHalves        int     `json:"checked_halves"`
	ChecksPerHalf        float64 `json:"checks_per_half"` // the mean over CheckedHalves
	MostChecks           int     `json:"most_checks"`
	DuplicatesPerMessage float64 `json:"duplicates_per_message"` // the mean over delivered messages
	MostDuplicates       int     `json:"most_duplicates"`
}

// Outage is one period during which a fault was on.
type Outage struct {
	Name string `json:"name"`
	// StartMS and EndMS count from the history's first event.
	StartMS float64 `json:"start_ms"`
	EndMS   float64 `json:"end_ms"`
	// Backlog counts the halves that were undecided at its end, and in the
	// backlog then or later. DrainMS is how long it took until the last of them
	// was decided or discarded. It means nothing unless Drained.
	Backlog int     `json:"backlog"`
	Drained bool    `json:"drained"`
	DrainMS float64 `json:"drain_ms"`
	// StallMS is the longest time from an ordered message's first delivery to its
	// apply, among those open during this outage or before the next one.
	StallMS float64 `json:"stall_ms,omitempty"`
}

// Finding is one message, or order, that broke an invariant.
type Finding struct {
	Invariant Invariant `json:"invariant"`
	Topic     string    `json:"topic,omitempty"`
	ID        string    `json:"id"`
	// Plan has the faults that hit the operation, joined by "+", or "none".
	Plan string `json:"plan"`
	// Outages were on while the operation was open.
	Outages []string `json:"outages,omitempty"`
	// Cause is in plain words, and has no time or id in it.
	Cause string `json:"cause"`
}

// PlanResult says what became of the operations that met one set of faults.
type PlanResult struct {
	Plan    string   `json:"plan"`
	Outages []string `json:"outages,omitempty"`
	// Tried counts the operations that were given this plan, or were hit by
	// just these faults. Fired counts the latter, and only they can be Broken.
	Tried  int               `json:"tried"`
	Fired  int               `json:"fired"`
	Broken map[Invariant]int `json:"broken,omitempty"`
	// Cause is the most common one among the broken, and Example an id that has it.
	Cause   string `json:"cause,omitempty"`
	Example string `json:"example,omitempty"`
}
