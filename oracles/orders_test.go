package oracles

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/oracles/history"
)

func TestEveryHeaderFieldIsMerged(t *testing.T) {
	full := history.Header{
		Format: 1, Consumers: []string{"a"}, TopicConsumers: map[string][]string{"t": {"a"}}, ClockErrorMS: 1,
		TransactionTimeoutMS: 1, CheckIntervalMS: 1, CheckMax: 1, Transitions: [][2]string{{"a", "b"}}, FinalStates: []string{"b"},
		CloseAfterMS: 4, ClosedState: "b", Faults: []string{"f"}, Thresholds: []string{"discards<=0"}, Tables: []history.Table{{Name: "orders"}},
		Scenario: "s", Target: "t", Seed: 1, Rate: 1, DurationMS: 1, Command: "c", Versions: map[string]string{"mysql": "8"},
		ServiceSHA256: "00", HostCPUs: 2, HostBusyPercent: 50, Shard: &history.Shard{Count: 2},
	}
	fields := reflect.ValueOf(full)
	parts := make([]history.Header, fields.NumField())
	for i := range parts {
		require.False(t, fields.Field(i).IsZero(), "give %s a value here", fields.Type().Field(i).Name)
		reflect.ValueOf(&parts[i]).Elem().Field(i).Set(fields.Field(i))
	}
	require.Equal(t, full, mergeHeaders(parts))
}

func TestTheHeaderNamesTheClosedState(t *testing.T) {
	r := Check(script(t, `0 run transitions=[["new","expired"]] closed_state="EXPIRED";`+timer+"50 transition a from=new to=expired"+settled))
	require.Equal(t, map[Invariant]int{BadTransition: 1}, r.Violations)
}

func TestTimerEffectAndRaces(t *testing.T) {
	r := Check(script(t, `
		1 send a due=100; 1 transition a from= to=unpaid; 90 hit a name=close-first; 101 deliver a; 107 transition a from=unpaid to=closed; 108 apply a
		1 send b due=100; 1 transition b from= to=unpaid; 90 hit b name=pay-first; 101 deliver b; 102 transition b from=unpaid to=paid; 103 transition b from=paid to=refunded
		1 send c due=100; 5 transition c from=unpaid to=paid; 101 deliver c; 103 apply c`+settled))
	require.Equal(t, Pass, r.Verdict)
	require.Equal(t, map[string]int{"closed": 1, "paid": 1}, r.Races)
	effect := r.Latency[TimerEffect]
	require.Equal(t, []float64{2, 7, 1}, []float64{float64(effect.Count), effect.Max, r.Latency[TimerLateness].Max})
	require.InDelta(t, 3, effect.P50, 0.01)
}

func TestTheBurstIsJudgedButIsNoOperation(t *testing.T) {
	const burst = "1 send x topic=checkback-timers due=2; 3 deliver x; 1 send y topic=checkback-timers due=2;"
	r := Check(script(t, good+burst+settled))
	require.Equal(t, map[Invariant]int{Lost: 1}, r.Violations)
	require.Equal(t, Totals{Requested: 2, Committed: 2, Delivered: 1, Undelivered: 1}, r.Counts.Topics[history.BurstTopic])
	alone := Check(script(t, good+settled))
	require.Equal(t, alone.Counts.Totals, r.Counts.Totals)
	require.Equal(t, alone.Rates, r.Rates)
	require.Equal(t, Inconclusive, Check(script(t, burst+"3 deliver y"+settled)).Verdict)
}

func TestEachOutageHasItsOwnStall(t *testing.T) {
	r := Check(script(t, `
		1 send a group=g version=1; 2 deliver a; 900 apply a
		1000 fault name=add-instance on=true; 1010 fault name=add-instance on=false
		1100 send b group=g version=2; 1100 deliver b; 1400 apply b
		1990 send c group=g version=3; 1990 deliver c; 6990 apply c
		2000 fault name=kill-service on=true; 3000 fault name=kill-service on=false`+settled))
	require.Equal(t, []float64{300, 5000}, []float64{r.Outages[0].StallMS, r.Outages[1].StallMS})
}
