package oracles

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each of these breaks one invariant, once, and no other.
var breaking = []struct {
	invariant     Invariant
	cause, script string
}{
	{Lost, "could still commit", "1 half a; 2 check a; 3 answer a rollback; 4 local a committed" + settled},
	{Lost, "had committed", "1 half a; 2 local a committed; 3 answer a rollback" + settled},
	{Lost, "told the broker to roll back", "1 half a; 2 local a committed; 3 end a rollback" + settled},
	{Lost, "got the commit", "1 half a; 2 local a committed; 3 end a commit" + settled},
	{Lost, "no check-back reached", "1 half a; 2 local a committed; 3 end a commit dropped; 4 check a dropped" + settled},
	{Lost, "unknown, so the broker discarded", "1 half a; 2 local a committed; 3 check a; 4 answer a unknown; 5 discard a" + settled},
	{Lost, "no message reached", "1 local a committed" + settled},
	{Lost, "acknowledged", "1 send a" + settled},
	{Lost, "acknowledged", "1 send a due=50" + settled},
	{Lost, "consumer mail never", `0 run consumers=["points","mail"];` + good + "5 apply a consumer=points" + settled},
	{Lost, "no message reached", "1 send a topic=x; 2 deliver a topic=x; 3 local a topic=y committed" + settled},
	{Lost, "acknowledged", "1 send a group=g version=1; 2 skip group=g version=1" + settled},
	{Lost, "had committed", "1 half a; 2 local a committed; 3 answer a rollback; 4 doubt" + settled},
	{Lost, "no message reached", "1 local a committed; 2 doubt name=load" + settled},
	{Lost, "no message reached", "1 local a topic=x version=1 committed; 2 deliver a topic=x version=1; 3 local a topic=x version=2 committed" + settled},
	{Phantom, "told the broker to commit", "1 half a; 2 local a rolled_back; 3 end a commit; 4 deliver a"},
	{Phantom, "plain message", "1 send a; 2 deliver a; 900 local a rolled_back"},
	{Phantom, "delivered although", "1 local a rolled_back; 2 apply a"},
	{Phantom, "plain message", "1 send a topic=x; 1 send a topic=y; 2 deliver a topic=y; 3 local a rolled_back" + settled},
	{Dirty, "answered with commit", "1 half a; 2 answer a commit; 3 deliver a; 3.001 local a committed"},
	{Dirty, "plain message", "0 run clock_error_ms=5; 1 send a; 2 deliver a; 7.5 local a committed"},
	{Dirty, "plain message", "1 send a; 2 local a rolled_back; 3 deliver a; 4 local a committed" + settled},
	{Conflict, "both", good + "5 answer a rollback"},
	{Conflict, "both", good + "5 answer a rollback dropped"},
	{Conflict, "both", "1 half a half=h; 2 local a committed; 3 end a commit; 4 deliver a; 5 answer a rollback half=h"},
	{Stuck, "unknown", "1 half a; 2 local a rolled_back; 3 check a; 4 answer a unknown" + settled},
	{Stuck, "discarded", "1 half a; 2 local a rolled_back; 3 discard a" + settled},
	{Stuck, "no check-back was answered", "1 half a; 2 local a rolled_back; 3 end a rollback dropped; 4 check a" + settled},
	{Stuck, "answer never reached", "1 half a; 2 local a rolled_back; 3 check a; 4 answer a rollback dropped" + settled},
	{Stuck, "no decision", "1 half a half=1; 2 half a half=2; 3 local a committed; 4 end a half=2 commit; 5 deliver a" + settled},
	{DoubleApply, "consumer c", good + "5 apply a consumer=c; 6 apply a consumer=c"},
	{DoubleApply, "the consumer", good + "5 apply a seq=1; 5 apply a seq=2"},
	{DoubleApply, "consumer c", "1 send a topic=x; 2 apply a consumer=c topic=x; 3 apply a consumer=c"},
	{OutOfOrder, "afterwards", twoVersions + "5 apply b; 6 apply a"},
	{OutOfOrder, "afterwards", twoVersions + "5 apply b seq=1; 5 apply a seq=2"},
	{OutOfOrder, "neither", twoVersions + "5 apply b"},
	{OutOfOrder, "afterwards", twoVersions + "5 apply b; 6 skip group=g version=1"},
	{OutOfOrder, "consumer c", twoVersions + "5 skip group=g version=1 consumer=d; 6 apply b consumer=c"},
	{OutOfOrder, "afterwards", "1 send a group=g producer=p; 2 send b group=g producer=p; 3 apply b; 4 apply a"},
	{OutOfOrder, "afterwards", "1 send a group=g version=1; 2 send a group=g version=2; 3 apply a version=2; 4 apply a version=1"},
	{VersionClash, "two", "1 send a group=g version=1 digest=x; 2 send b group=g version=1 digest=y"},
	{VersionClash, "two", "1 send a group=g version=1 digest=x; 2 deliver a digest=y"},
	{VersionClash, "two", "1 send a entity=e group=g version=1 digest=x; 2 send b entity=e group=h version=1 digest=y"},
	{Early, "before its due", "1 send a due=100; 99.999 deliver a"},
	{Early, "before its due", "0 run clock_error_ms=5; 1 send a due=100; 94 deliver a; 101 deliver a"},
	{BadTransition, "from closed to paid", "1 transition a from=closed to=paid"},
	{BadTransition, "did not check", "1 transition a from=unpaid to=paid; 2 transition a from=unpaid to=closed"},
	{BadTransition, "did not check", "1 transition a from=unpaid to=paid; 1 transition a from=unpaid to=closed"},
	{BadTransition, "did not check", "1 transition a from=unpaid to=closed; 2 transition a from=unpaid to=closed"},
	{BadTransition, "did not check", "1 transition a from=paid to=refunded; 2 transition a from=unpaid to=paid"},
	{BadTransition, "before it was due", timer + "99 transition a from=UNPAID to=CLOSED"},
	{BadTransition, "no final state", timer + "5 transition b from=unpaid to=paid" + settled},
	{BadTransition, "no final state", `0 run transitions=[["new","held"],["held","done"]] final_states=["done"];` + timer + "5 transition a from=new to=held" + settled},
	{BadTransition, "was not in", `0 run transitions=[["on","off"],["off","on"]]; 1 transition a from=on to=off; 2 transition a from=on to=off` + settled},
}

var passing = map[string]string{
	"commit":                          good + settled,
	"nothing open, though unsettled":  good,
	"rollback":                        "1 half a; 2 end a rollback; 900 local a rolled_back" + settled,
	"rolled back, nothing sent":       "1 local a rolled_back" + settled,
	"redelivery":                      good + "5 deliver a; 6 deliver a consumer=c; 7 apply a consumer=c" + settled,
	"repeated check-backs":            good + "5 check a n=1; 6 answer a commit; 7 check a n=1; 8 answer a commit" + settled,
	"unknown, then commit":            "0 end a unknown;" + good + settled,
	"a send that timed out":           "1 invoke a; 2 deliver a" + settled,
	"delivered and discarded":         good + "5 discard a" + settled,
	"delivery proves the commit":      "1 half a; 2 local a committed; 3 deliver a" + settled,
	"an apply proves the delivery":    "1 send a; 2 apply a" + settled,
	"revived":                         "1 half a; 2 local a committed; 3 discard a; 4 revive a; 5 answer a commit; 6 deliver a" + settled,
	"rolled back, then committed":     "0 local a rolled_back;" + good + settled,
	"a second half rolls back":        "1 half a half=1; 2 local a committed; 3 end a half=1 commit; 4 deliver a; 5 half a half=2; 6 end a half=2 rollback" + settled,
	"delivered as it commits":         "1 send a; 2 deliver a; 2 local a committed" + settled,
	"dirty within the clock error":    "0 run clock_error_ms=5; 0 local a rolled_back; 1 send a; 2 deliver a; 7 local a committed" + settled,
	"two consumers apply once":        good + "5 apply a consumer=c; 6 apply a consumer=d" + settled,
	"a line that is there twice":      good + "5 apply a consumer=c; 5 apply a consumer=c" + settled,
	"one id on two topics":            "1 send a topic=x; 1 send a topic=y; 2 apply a topic=x; 3 apply a topic=y" + settled,
	"the only consumer goes unnamed":  `0 run consumers=["c"];` + good + "5 apply a" + settled,
	"a topic with no consumer":        `0 run consumers=["c"] topic_consumers={"x":[]}; 1 send a topic=x; 2 deliver a` + settled,
	"only some events name the topic": "1 half a topic=x; 2 local a committed; 3 end a commit; 4 deliver a topic=x" + settled,
	"ends name no topic":              "1 half a topic=x; 2 local a committed; 3 end a commit; 4 deliver a topic=x; 5 send a topic=y; 6 deliver a topic=y" + settled,
	"only the timer names its topic":  good + "5 send a topic=timer due=100; 100 deliver a topic=timer" + settled,
	"in order":                        twoVersions + "5 apply a; 6 apply b" + settled,
	"applied in one instant":          twoVersions + "5 apply b; 5 apply a" + settled,
	"two clocks, within their error":  "0 run clock_error_ms=5;" + twoVersions + "5 apply b source=x; 9 apply a source=y" + settled,
	"a version nobody knows":          "1 send b group=g version=2; 2 apply b" + settled,
	"a skipped version":               `0 run consumers=["c"];` + twoVersions + "5 skip group=g version=1; 6 apply b consumer=c" + settled,
	"a skip by group":                 "1 deliver a entity=e group=g version=1; 2 skip group=g version=1; 3 apply b entity=e version=2" + settled,
	"two entities in one group":       "1 send a group=g entity=e version=1 digest=x; 2 send b group=g entity=f version=2; 2 send c group=g entity=f version=1 digest=y; 3 apply c; 4 apply b; 5 apply a" + settled,
	"one group on two topics":         "1 apply b topic=x group=g version=2; 2 apply a topic=y group=g version=1" + settled,
	"two producers with versions":     "1 send a group=g version=1 producer=p; 2 send b group=g version=2 producer=q; 3 apply a; 4 apply b" + settled,
	"sent in one instant":             "1 send a group=g; 1 send b group=g; 3 apply b; 4 apply a" + settled,
	"versions that share an id":       "1 send a group=g version=1; 2 send a group=g version=2; 3 apply a version=1; 4 apply a version=2" + settled,
	"one digest twice":                "1 send a group=g version=1 digest=x; 2 deliver a digest=x; 3 deliver a digest=x" + settled,
	"on time, and no orders":          timer + settled,
	"early within the clock error":    "0 run clock_error_ms=5; 1 send a due=100; 95 deliver a" + settled,
	"closed when due":                 timer + "100 transition a from=unpaid to=closed" + settled,
	"paid, then refunded":             timer + "5 transition a from=Unpaid to=Paid; 6 transition a from=paid to=refunded" + settled,
	"paid and refunded in an instant": timer + "5 transition a from=paid to=refunded; 5 transition a from=unpaid to=paid" + settled,
	"created, then paid":              timer + "4 transition a from= to=unpaid; 5 transition a from=unpaid to=paid" + settled,
	"the timer of no order":           "1 send a topic=timer due=5; 5 deliver a topic=timer; 6 local a topic=x rolled_back; 7 transition b from=unpaid to=paid" + settled,
	"a machine with a cycle":          `0 run transitions=[["on","off"],["off","on"]]; 1 transition a from=on to=off; 2 transition a from=off to=on; 3 transition a from=on to=off` + settled,
	"faults that fired or cannot":     `0 run faults=["drop-end","kill-mysql","fail-apply"]; 1 hit a name=drop-end; 1 fault name=kill-mysql on=true; 0 untested name=fail-apply;` + good + settled,
}

var inconclusive = []struct{ reason, script string }{
	{noMessage, ""},
	{noMessage, settled},
	{noMessage, "1 invoke a" + settled},
	{noMessage, "0 invoke a warmup;" + good + "5 invoke b; 6 reply b reason=500; 7 local b rolled_back" + settled},
	{stillOpen, "1 half a"},
	{stillOpen, "1 send a"},
	{stillOpen, good + "5 invoke b"},
	{stillOpen, "1 half a; 2 end a rollback"},
	{stillOpen, "1 half a; 2 local a committed; 3 end a rollback"},
	{stillOpen, "1 half a; 2 local a rolled_back; 3 end a commit"},
	{stillOpen, `0 run consumers=["c"];` + good},
	{stillOpen, "0 run clock_error_ms=5; 0 local a rolled_back; 1 send a; 2 deliver a"},
	{stillOpen, timer + "5 transition b from=unpaid to=paid"},
	{runCutShort, "0 run duration_ms=30000;" + good},
	{withheld, "1 send a; 2 doubt" + settled},
	{withheld, "1 half a; 2 local a rolled_back; 3 doubt" + settled},
	{"slow", good + "5 doubt reason=slow name=load" + settled},
	{notYetDue, "1 send a due=100000" + settled},
	{noLocal, "1 half a; 2 end a commit; 3 deliver a" + settled},
	{whichMessage, "1 send a topic=x; 1 send a topic=y; 2 deliver a" + settled},
	{whichHalf, "1 half a half=1; 1 half a half=2; 2 local a committed; 3 end a commit; 4 deliver a" + settled},
	{whichHalf, good + "5 half a; 6 end a rollback" + settled},
	{whichConsumer, `0 run consumers=["c","d"];` + good + "5 apply a; 6 apply a" + settled},
	{twoProducers, "1 send a group=g producer=p; 2 send b group=g producer=q; 3 apply b; 4 apply a" + settled},
	{changedGroup, "1 send a entity=e group=g version=1; 2 send b entity=e group=h version=2; 3 apply b; 4 apply a" + settled},
	{someVersions, "1 send a group=g version=0; 2 send b group=g version=1; 3 apply b; 4 apply a" + settled},
	{unknownOrder, twoVersions + "5 apply b; 6 doubt" + settled},
	{faultNotFired + "drop-end", `0 run faults=["drop-end"];` + good + settled},
}

func TestEachInvariantBreaksAlone(t *testing.T) {
	unbroken := Invariants()
	for _, c := range breaking {
		unbroken = slices.DeleteFunc(unbroken, func(inv Invariant) bool { return inv == c.invariant })
		t.Run(string(c.invariant), func(t *testing.T) {
			r := Check(script(t, c.script))
			require.Equal(t, map[Invariant]int{c.invariant: 1}, r.Violations, c.script)
			require.Equal(t, Fail, r.Verdict)
			require.Equal(t, c.invariant.Protocol(), r.Protocol == Fail)
			require.Equal(t, !c.invariant.Protocol(), r.Business == Fail)
			require.Len(t, r.Findings, 1)
			require.Contains(t, r.Findings[0].Cause, c.cause)
		})
	}
	require.Empty(t, unbroken)
}

func TestNearMissesPass(t *testing.T) {
	for name, text := range passing {
		t.Run(name, func(t *testing.T) {
			r := Check(script(t, text))
			require.Equal(t, Pass, r.Verdict, "%v %v", r.Findings, r.Missing)
		})
	}
}

func TestMissingEvidenceIsInconclusive(t *testing.T) {
	for _, c := range inconclusive {
		r := Check(script(t, c.script))
		require.Equal(t, Inconclusive, r.Verdict, "%s: %v", c.script, r.Findings)
		require.True(t, slices.ContainsFunc(r.Missing, func(m Missing) bool { return m.Reason == c.reason }), "%s: %v", c.script, r.Missing)
	}
}

func TestVerdicts(t *testing.T) {
	var zero Report
	require.Equal(t, []int{0, 1, 2}, []int{Pass.ExitCode(), Fail.ExitCode(), zero.Verdict.ExitCode()})
	ranked := []Verdict{Pass, Inconclusive, Fail}
	for i, v := range ranked {
		for k, w := range ranked {
			require.Equal(t, ranked[max(i, k)], v.Worse(w))
		}
	}
}
