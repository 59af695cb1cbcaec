package oracles

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/checkback/checkback/oracles/history"
)

func TestMeasures(t *testing.T) {
	for name, c := range map[string]struct {
		measure    Measure
		script     string
		want       []float64 // the median and the maximum
		unanswered int
	}{
		"the tap's delay is left out":   {CheckbackLatency, "10 check a n=1; 520 answer a commit n=1 delay_ms=500", []float64{10, 10}, 0},
		"a dropped answer counts":       {CheckbackLatency, "10 check a n=1; 12 answer a commit n=1 dropped", []float64{2, 2}, 0},
		"a copy does not":               {CheckbackLatency, "10 check a; 11 check a; 12 answer a commit; 13 answer a commit copy", []float64{1, 1}, 1},
		"a dropped check is not owed":   {CheckbackLatency, "10 check a n=1 dropped; 20 check a n=2; 21 answer a commit n=2", []float64{1, 1}, 0},
		"answers overtake each other":   {CheckbackLatency, "10 check a n=1; 20 check a n=3; 21 answer a commit n=3; 50 answer a commit n=1", []float64{1, 40}, 0},
		"a number repeats":              {CheckbackLatency, "10 check a n=1; 20 check a n=1; 22 answer a commit n=1", []float64{2, 2}, 1},
		"unnumbered answers are queued": {CheckbackLatency, "10 check a; 20 check a; 30 answer a commit; 45 answer a commit", []float64{20, 25}, 0},
		"each half has its own":         {CheckbackLatency, "10 check a half=1; 20 check a half=2; 30 answer a commit half=1", []float64{20, 20}, 1},
		"first check":                   {FirstCheckWait, "1 half a; 31 check a dropped; 61 check a", []float64{30, 30}, 0},
		"resolution":                    {Resolution, good + "9 check a; 1 half b; 31 check b; 32 answer b commit dropped; 62 answer b commit", []float64{61, 61}, 0},
		"errors are replies":            {SendLatency, "0 invoke a; 7 reply a reason=500; 1 invoke b; 0 invoke c warmup; 900 reply c", []float64{7, 7}, 1},
		"visibility":                    {Visibility, good + "9 deliver a", []float64{2, 2}, 0},
		"timer":                         {TimerLateness, "1 send a due=100; 130 deliver a; 190 deliver a", []float64{30, 30}, 0},
		"gap":                           {GapWait, "1 deliver a group=g version=1; 5 deliver a consumer=c; 25 apply a consumer=c", []float64{20, 20}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			got := Check(script(t, c.script)).Latency[c.measure]
			require.InEpsilonSlice(t, c.want, []float64{got.P50, got.Max}, 0.001)
			require.Equal(t, c.unanswered, got.Unanswered)
		})
	}
}

func TestUnansweredRanksAsInfinite(t *testing.T) {
	r := Check(script(t, "1 check a; 3 answer a commit; 1 check b"))
	require.InDelta(t, 2, r.Percentile(CheckbackLatency, 50), 0)
	require.True(t, math.IsInf(r.Percentile(CheckbackLatency, 99), 1))
	require.True(t, math.IsNaN(r.Percentile(GapWait, 50)))
	require.Nil(t, r.Histogram(GapWait))
}

func TestOverflowIsCounted(t *testing.T) {
	r := Check(script(t, "0 local a committed; 100000000 deliver a"))
	require.Equal(t, 1, r.Latency[Visibility].Overflow)
	require.InDelta(t, 1e8, r.Latency[Visibility].Max, 0)
	require.EqualValues(t, 1, r.Histogram(Visibility).TotalCount())
}

func TestFewSamplesRoundAsTheHistogramDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Int64Range(1, highest), 1, 40).Draw(t, "values")
		var events []history.Event
		for i, v := range values {
			id := strconv.Itoa(i)
			events = append(events, history.Event{Kind: history.Invoke, ID: id}, history.Event{T: history.Time(v), Kind: history.Reply, ID: id})
		}
		r := Check(events)
		few := r.samples[sendLatency]
		many := few
		many.few, many.histogram = nil, r.Histogram(SendLatency)
		for rank := 1; rank <= len(values); rank++ {
			require.InDelta(t, many.at(rank), few.at(rank), 0)
		}
	})
}

func TestBacklog(t *testing.T) {
	r := Check(script(t, `0 run transaction_timeout_ms=1000 check_max=5
		0 half a; 100 end a unknown; 1100 check a n=1; 2100 check a n=3; 2500 answer a commit
		0 half b; 1500 discard b; 3000 revive b; 3200 answer b commit
		0 half quick; 1000 end quick commit
		2000 half open; 2100 end open unknown dropped
		3900 half young
		500 fault name=refuse-mysql on=true; 1200 fault name=refuse-mysql on=false
		3500 fault name=kill-service on=true; 3600 fault name=kill-service on=false
		4000 settled`))
	require.Equal(t, Backlog{Peak: 2, Final: 1, OldestMS: 3200, ChecksLeft: 2}, r.Backlog)
	require.Equal(t, []Outage{
		{Name: "refuse-mysql", StartMS: 500, EndMS: 1200, Backlog: 2, Drained: true, DrainMS: 1300},
		{Name: "kill-service", StartMS: 3500, EndMS: 3600, Backlog: 1},
	}, r.Outages)

	series := r.BacklogSeries()
	require.Len(t, series, 41)
	for ms, want := range map[int][3]int{ // size, oldest, checks left
		0: {0, 0, 5}, 100: {1, 100, 5}, 1100: {2, 1100, 4}, 1500: {1, 1500, 4}, 2100: {1, 2100, 2},
		2500: {0, 0, 5}, 3100: {2, 3100, 5}, 4000: {1, 2000, 5},
	} {
		require.Equal(t, BacklogPoint{history.Time(ms * 1000), want[0], time.Duration(want[1]) * time.Millisecond, want[2]}, series[ms/100])
	}
}

func TestTimeWithNoProducer(t *testing.T) {
	r := Check(script(t, `0 registered name=p on=true; 10 registered name=p on=false; 30 registered name=p on=true
		20 registered name=q on=false; 40 registered name=q on=true; 90 registered name=p on=false; 100 settled`))
	require.Equal(t, []Span{{10000, 40000}, {90000, 100000}}, r.NoProducer)
	require.InDelta(t, 40, r.NoProducerMS, 0)
}

func TestCounts(t *testing.T) {
	r := Check(script(t, `0 run duration_ms=2000 consumers=["c","idle"]
		0 invoke w warmup; 1 local w topic=x committed; 2 deliver w topic=x
		1000 invoke a; 1001 half a topic=x; 1002 local a committed; 1003 check a topic=x; 1004 check a topic=x; 1005 answer a topic=x commit
		1006 deliver a topic=x; 1007 deliver a topic=x; 1007 deliver a topic=x consumer=c; 1008 apply a topic=x consumer=c; 1009 discard a topic=x
		1010 send a topic=y; 1011 deliver a topic=y
		1500 invoke b; 1501 reply b reason=500; 9000 local b topic=x rolled_back
		2000 invoke c
		2500 invoke d; 3500 local d topic=x committed`))
	require.Equal(t, Counts{
		Totals:  Totals{Requested: 5, Committed: 3, RolledBack: 1, NoOutcome: 1, Delivered: 2, Undelivered: 1, Discarded: 1},
		Applied: map[string]int{"c": 1, "idle": 0},
		Topics: map[string]Totals{
			"x": {Requested: 4, Committed: 3, RolledBack: 1, Delivered: 2, Undelivered: 1, Discarded: 1},
			"y": {Requested: 1, Committed: 1, Delivered: 1},
		},
		Warmup: 1, Errors: 1, Messages: 5, Halves: 1, Checks: 2, Answers: 1,
		Duplicates: 1, RepeatedChecks: 1, UnacknowledgedArrived: 1, DeliveredAndDiscarded: 1,
	}, r.Counts)
	require.Equal(t, Rates{Seconds: 2, Requested: 2, Committed: 0.5, Delivered: 0.5}, r.Rates)
	require.Equal(t, Storm{CheckedHalves: 1, ChecksPerHalf: 2, MostChecks: 2, DuplicatesPerMessage: 1.0 / 3, MostDuplicates: 1}, r.Storm)
}

func TestResultByPlan(t *testing.T) {
	r := Check(script(t, `
		1 invoke a plan=drop-end+hold-commit; 2 hit a name=drop-end; 2 hit a name=hold-commit; 3 hit a name=drop-end; 4 local a committed
		1 invoke b plan=hold-commit+drop-end; 2 hit b name=hold-commit; 3 send b; 4 deliver b
		1 invoke c plan=none; 2 hit c name=fail-check-query; 3 send c; 4 deliver c
		1 invoke d; 900 local d rolled_back
		50 fault name=refuse-mysql on=true; 60 fault name=refuse-mysql on=false
		55 invoke e; 70 local e committed`+settled))
	const cause = "the transaction committed, but no message reached the broker"
	lost := map[Invariant]int{Lost: 1}
	require.Equal(t, []PlanResult{
		{Plan: "none", Tried: 1, Fired: 1},
		{Plan: "fail-check-query", Tried: 1, Fired: 1},
		{Plan: "hold-commit", Tried: 1, Fired: 1},
		{Plan: "none", Outages: []string{"refuse-mysql"}, Tried: 1, Fired: 1, Broken: lost, Cause: cause, Example: "e"},
		{Plan: "hold-commit+drop-end", Tried: 2, Fired: 1, Broken: lost, Cause: cause, Example: "a"},
	}, r.Plans)
	require.Equal(t, []Finding{
		{Invariant: Lost, ID: "e", Plan: "none", Outages: []string{"refuse-mysql"}, Cause: cause},
		{Invariant: Lost, ID: "a", Plan: "hold-commit+drop-end", Cause: cause},
	}, r.Findings)
	require.Equal(t, map[string]int{"drop-end": 1, "hold-commit": 2, "fail-check-query": 1, "refuse-mysql": 1}, r.Hits)
}

func TestFindingsAreBoundedAndCountsExact(t *testing.T) {
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&text, "1 invoke %d plan=mine-%03d; 2 send %d;", i, i%200, i)
	}
	r := Check(script(t, text.String()+settled))
	require.Equal(t, 2000, r.Violations[Lost])
	require.Len(t, r.Plans, 200)
	require.Equal(t, 10, r.Plans[0].Broken[Lost])
	require.Len(t, r.Findings, findingsPerInvariant)
	for i, id := range []string{"0", "200", "400", "1"} {
		require.Equal(t, id, r.Findings[i].ID)
	}
}

func TestSummaryHasItsFixedFields(t *testing.T) {
	summary := Check(script(t, "0 invoke a plan=drop-end;"+good+"5 send b"+settled)).Summary
	text, err := json.Marshal(summary)
	require.NoError(t, err)
	var fixed struct {
		Format     int
		Verdict    string
		Violations map[string]int
		Counts     struct{ Committed int }
		Throughput float64
		Latency    map[string]map[string]float64 `json:"latency_ms"`
		Backlog    map[string]float64
	}
	require.NoError(t, json.Unmarshal(text, &fixed))
	require.Equal(t, "{1 fail map[lost:1] {2} 400 map[visibility:map[count:1 max:2 p50:2 p90:2 p99:2 p999:2]] map[checks_left:15 final:0 oldest_ms:0 peak:0]}", fmt.Sprint(fixed))

	var back Summary
	require.NoError(t, json.Unmarshal(text, &back))
	require.Equal(t, summary, back)
}

func TestHeadersOfSeveralFilesAddUp(t *testing.T) {
	r := Check(script(t, `0 run consumers=["c"] clock_error_ms=1; 0 run consumers=["d"] clock_error_ms=9;`+good+"5 apply a consumer=c"+settled))
	require.ElementsMatch(t, []string{"c", "d"}, r.Run.Consumers)
	require.InDelta(t, 9, r.Run.ClockErrorMS, 0)
	require.Equal(t, map[Invariant]int{Lost: 1}, r.Violations)
}

func TestWhatCannotBeJudgedNeverPasses(t *testing.T) {
	for _, e := range []history.Event{{}, {Kind: 200}, {Kind: history.Half}, {Kind: history.Local, ID: "a"}} {
		require.Equal(t, []Missing{{Reason: malformedEvent}}, Check(append(script(t, good+settled), e)).Missing)
	}
	j := NewJudge()
	for i := range math.MaxUint16 + 1 {
		j.Add(&history.Event{Kind: history.Deliver, ID: "a", Topic: strconv.Itoa(i)})
	}
	require.Equal(t, []Missing{{Reason: tooLarge}}, j.Report().Missing)
}
