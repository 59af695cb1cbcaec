package results

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

// noisy adds check-backs that come in bursts, each of which queues at a speed of
// its own, on a host that is the busier the higher the seed.
func noisy(seed uint64, slowerMS int) story {
	s, dice := passing(), rand.New(rand.NewPCG(seed, 0))
	for burst := range 20 {
		queued, speed := 0.0, 0.2+dice.ExpFloat64()*float64(seed)/2
		for i := range 25 {
			id, at := fmt.Sprint("checked-", burst, "-", i), 4000+500*burst
			queued += speed * dice.ExpFloat64()
			answered := at + 1 + int(queued) + slowerMS
			s.add(at-3500, id, history.Event{Kind: history.Half})
			s.add(at-3400, id, history.Event{Kind: history.Local, Outcome: history.RolledBack})
			s.add(at, id, history.Event{Kind: history.Check})
			s.add(answered, id, history.Event{Kind: history.Answer, Decision: history.Rollback})
		}
	}
	return s
}

func TestCompareTellsASlowerListenerFromNoise(t *testing.T) {
	var runs []*oracles.Report
	for seed := range uint64(5) {
		runs = append(runs, oracles.Check(noisy(seed+1, 0)))
	}
	slower := oracles.Check(noisy(1, 20))
	for _, base := range runs {
		for _, next := range runs {
			require.Equal(t, oracles.Pass, Compare(base, next).Verdict)
		}
		require.Equal(t, []string{"checkback_latency"}, Compare(base, slower).Worse)
		require.Equal(t, oracles.Pass, Compare(slower, base).Verdict)
	}
}

func TestCompareVerdicts(t *testing.T) {
	edited := func(edit func(*story)) story {
		s := passing()
		edit(&s)
		return s
	}
	lose := func(s *story) { s.order(2000, "gone", faults.DropEnd, history.Rollback) }
	faster := func(s *story) { (*s)[0].Header.Rate = 20 }
	slowTail := noisy(1, 0)
	for i := range slowTail {
		if e := &slowTail[i]; e.Kind == history.Answer && strings.Contains(e.ID, "5") {
			e.T += 2e6
		}
	}
	for _, c := range []struct {
		base, next story
		want       oracles.Verdict
		printed    string
	}{
		{passing(), edited(lose), oracles.Fail, "WORSE than the base: lost, conflict."},
		{edited(lose), edited(lose), oracles.Pass, "The new run itself fails."},
		{edited(lose), passing(), oracles.Pass, "gone"},
		{edited(faster), edited(lose), oracles.Fail, "NEW VIOLATION"},
		{edited(faster), noisy(1, 900), oracles.Inconclusive, "rate: 20 in the base, 10 in the new run"},
		{passing(), edited(func(s *story) { (*s)[0].Header.CheckMax = 15 }), oracles.Inconclusive, "transactionCheckMax: 150 in the base"},
		{passing(), interrupted(), oracles.Inconclusive, "the new run lacks evidence"},
		{story{}, story{}, oracles.Inconclusive, "NOT COMPARABLE"},
		{noisy(1, 0), slowTail, oracles.Fail, "checkback_latency"},
		{noisy(1, 0), passing(), oracles.Pass, "too few samples"},
		{passing(), append(passing()[:100:100], passing()[len(passing())-1]), oracles.Fail, "throughput"},
	} {
		comparison := Compare(oracles.Check(c.base), oracles.Check(c.next))
		var table strings.Builder
		must(t, comparison.Print(&table))
		require.Equal(t, c.want, comparison.Verdict, table.String())
		require.Contains(t, table.String(), c.printed)
		must(t, comparison.WritePage(t.TempDir()+"/compare.html", "a", "b"))
	}
}

// A starved host slows nearly every sample, but still spares the very fastest.
func TestCompareAllowsForACrowdedHost(t *testing.T) {
	starved := func(busyPercent float64, slowerMS int) *oracles.Report {
		s := noisy(1, slowerMS)
		s[0].Header.HostCPUs, s[0].Header.HostBusyPercent = 2, busyPercent
		for i := range s {
			if e := &s[i]; e.Kind == history.Answer && !strings.HasSuffix(e.ID, "0-0") {
				e.T += 40e3
			}
		}
		return oracles.Check(s)
	}
	base := oracles.Check(noisy(1, 0))
	require.Equal(t, oracles.Pass, Compare(base, starved(95, 0)).Verdict)
	require.Equal(t, oracles.Fail, Compare(base, starved(95, 20)).Verdict)
	require.Equal(t, oracles.Fail, Compare(base, starved(40, 0)).Verdict)
}
