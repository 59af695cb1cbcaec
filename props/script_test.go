package props

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/checkback/checkback/internal/sim"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/targets/flawed"
)

func mustPlay(t *testing.T, script string, service Service) *Playback {
	t.Helper()
	p, err := Play(strings.ReplaceAll(script, ";", "\n"), service)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestScriptOutcomes(t *testing.T) {
	textbook, careless := Service{Policy: flawed.NullIsRollback}, Service{Orders: flawed.CheckThenClose}
	for _, c := range []struct {
		name, script string
		service      Service
		verdict      oracles.Verdict
		broken       []oracles.Invariant
		log          string
	}{
		{"the textbook listener survives a dropped end", "order a drop-end", textbook, oracles.Pass, nil, "applied by points"},
		{"it contradicts itself on a slow commit", "order a hold-commit", textbook, oracles.Fail, []oracles.Invariant{oracles.Conflict}, "applied by points"},
		{"it loses the message to both", "order a hold-commit+drop-end", textbook, oracles.Fail, []oracles.Invariant{oracles.Conflict, oracles.Lost}, "rollback"},
		{"the reference survives both", "order a hold-commit+drop-end", Service{}, oracles.Pass, nil, "an open transaction holds the key"},
		{"a fence stops a late transaction", "order a hold-begin", Service{}, oracles.Pass, nil, "its key is fenced"},
		{"an outage within the check budget", "order a drop-end; wait 1s; outage refuse-mysql 7m", Service{}, oracles.Pass, nil, "check-back 15"},
		{"an outage beyond it", "order a drop-end; wait 1s; outage refuse-mysql 8m", Service{}, oracles.Fail, []oracles.Invariant{oracles.Lost}, "discarded"},
		{"the same for a rollback", "order a drop-end abort; wait 1s; outage kill-service 8m", Service{}, oracles.Fail, []oracles.Invariant{oracles.Stuck}, "no producer is registered"},
		{"payment wins the race", "order a timeout=5s slow=2s; wait 7s; pay a", Service{}, oracles.Pass, nil, "the update to closed matches no row"},
		{"close wins the race", "order a timeout=5s; wait 5s; pay a slow=2s", Service{}, oracles.Pass, nil, "the update to paid matches no row"},
		{"an unconditional close", "order a timeout=5s slow=2s; wait 7s; pay a", careless, oracles.Fail, []oracles.Invariant{oracles.BadTransition}, "paid → closed"},
		{"the buffer restores order", "update u late=2s; update u late=3s; update u", Service{}, oracles.Pass, nil, "waits in the ordering buffer"},
		{"a long gap is given up", "update u late=5m; update u", Service{}, oracles.Pass, nil, "gives up version 1 of u"},
		{"a changed group key", "event x slow-apply; event x group=moved", Service{}, oracles.Inconclusive, nil, "in group moved"},
		{"two regions with versions", "event x; event x region=2", Service{}, oracles.Fail, []oracles.Invariant{oracles.VersionClash}, "x/1@2"},
		{"two regions without", "event x unversioned; event x unversioned region=2", Service{}, oracles.Inconclusive, nil, "x/1@2"},
		{"no message at all", "wait 1s", Service{}, oracles.Inconclusive, nil, "settled"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := mustPlay(t, c.script, c.service)
			broken := slices.Sorted(maps.Keys(p.Report.Violations))
			if p.Report.Verdict != c.verdict || !slices.Equal(broken, c.broken) || !strings.Contains(strings.Join(p.Log, "\n"), c.log) {
				t.Errorf("want %v %v and %q in the log, got:\n%v", c.verdict, c.broken, c.log, p)
			}
		})
	}
}

func TestScriptOfAGeneratedCasePlaysTheSame(t *testing.T) {
	for seed := range 200 {
		plan := rapid.Custom(everything.draw).Example(seed)
		script, result, err := simulate(plan, sim.Service{})
		if err != nil {
			t.Fatal(err)
		}
		if again := mustPlay(t, script.String(), Service{}); !reflect.DeepEqual(again.History, result.History) {
			t.Fatalf("two histories for:\n%v", script)
		}
	}
}
