package oracles

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/oracles/history"
)

// checkedBack has 100 halves whose check-backs, at 7 s, take 1 to 100 ms.
func checkedBack() string {
	var text strings.Builder
	for i := 1; i <= 100; i++ {
		fmt.Fprintf(&text, "0 half m%[1]d; 1 local m%[1]d committed; 7000 check m%[1]d; %[2]d answer m%[1]d commit; 8000 deliver m%[1]d;", i, 7000+i)
	}
	return text.String()
}

func TestThresholds(t *testing.T) {
	const (
		outage     = "5000 fault name=x on=true; 6500 fault name=x on=false;"
		unanswered = "6900 check m1 n=1; 6900 check m2 n=1;"
		open       = "0 half z; 1 local z rolled_back;"
	)
	for _, c := range []struct {
		limit, more string
		want        Verdict
	}{
		{"checkback_latency.p99 <= 99.1ms", settled, Pass},
		{" Checkback_Latency.P99<98 ms ", settled, Fail},
		{"checkback_latency.p50<=51ms", "", Pass},
		{"checkback_latency.p50<=49ms", "", Fail},
		{"checkback_latency.max<=100ms", settled, Pass},
		{"checkback_latency.max<100ms", settled, Fail},
		{"checkback_latency.p99.9<=1h", settled, Inconclusive},
		{"checkback_latency.p999<=1ms", settled, Inconclusive},
		{"gap_wait.max<=1h", settled, Inconclusive},
		{"checkback_latency.p99<=1h", unanswered + settled, Fail},
		{"checkback_latency.p99<=1h", unanswered, Inconclusive},
		{"checkback_latency.p50<=1ms", "5 doubt name=load reason=behind" + settled, Inconclusive},
		{"backlog.peak<=100", settled, Pass},
		{"backlog.peak<=99", settled, Fail},
		{"backlog.oldest<=7s", settled, Fail},
		{"backlog.final<=0", open, Inconclusive},
		{"drain<=1h", settled, Inconclusive},
		{"drain<=600ms", outage + settled, Pass},
		{"drain<=599ms", outage + settled, Fail},
		{"drain<=1h", outage + open, Inconclusive},
		{"stall<=1h", outage + settled, Inconclusive},
		{"discards<=0", "7050 discard m1" + settled, Fail},
		{"duplicates<=0", settled, Pass},
		{"duplicates<=0", "8001 deliver m1" + settled, Fail},
		{"throughput>=100/s", settled, Pass},
		{"throughput>=1e6", settled, Fail},
		{"nonsense", settled, Inconclusive},
	} {
		events := append(script(t, checkedBack()+c.more), history.Event{Kind: history.Run, Header: &history.Header{Thresholds: []string{c.limit}}})
		r := Check(events)
		require.Equal(t, []Verdict{c.want, c.want}, []Verdict{r.Thresholds[0].Verdict, r.Verdict}, "%v with %s", r.Thresholds, c.more)
		require.Empty(t, r.Violations)
		require.Equal(t, c.want == Inconclusive, len(r.Missing) > 0)
	}
}

func TestBadThresholdsSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"checkback_latency.p99":        "put it in quotes",
		"checkback_latency<=1s":        "needs a percentile",
		"checkback_latency.p0<=1s":     "needs a percentile",
		"checkback_latency.p101<=1s":   "needs a percentile",
		"checkback_latency.p99<=200":   "with its unit",
		"checkback_latency.p99<=-1s":   "with its unit",
		"checkback_latency.p99>=200ms": "takes <=",
		"throughput<=5":                "takes >=",
		"backlog.peek<=5":              "backlog.peak",
		"discards<=nan":                "want a number",
		"discards<=1,000":              "want a number",
	} {
		require.ErrorContains(t, CheckThreshold(text), want, text)
	}
}

func TestActivityAddsUpToTheTotals(t *testing.T) {
	j := NewJudge()
	j.KeepActivity()
	for _, e := range script(t, checkedBack()+"9000 check m1; 20000 settled") {
		j.Add(&e)
	}
	activity := j.Report().Activity
	require.Len(t, activity, 21)
	require.Equal(t, Interval{Span: Span{0, 1e6}, Requested: 100, Committed: 100}, activity[0])
	require.Equal(t, Interval{Span: Span{7e6, 8e6}, Checks: 100, MostChecks: 1, MedianMS: 50, MaxMS: 100}, activity[7])
	require.Equal(t, Interval{Span: Span{9e6, 10e6}, Checks: 1, MostChecks: 2, Unanswered: 1}, activity[9])
}
