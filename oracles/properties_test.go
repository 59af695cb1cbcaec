package oracles

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/checkback/checkback/oracles/history"
)

// anyEvent draws from so few values that events meet, tie and contradict.
var anyEvent = rapid.Custom(func(t *rapid.T) history.Event {
	text := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "text") }
	upTo := func(n int) int { return rapid.IntRange(0, n).Draw(t, "number") }
	e := history.Event{
		T: history.Time(upTo(6) * 1000), Kind: history.Kind(1 + rapid.Uint32().Draw(t, "kind")*2654435761>>8%uint32(history.Doubt)),
		ID: text("a", "b", "c"), Topic: text("", "x", "y"), Source: text("", "s", "z"), Seq: uint64(upTo(2)),
	}
	switch e.Kind {
	case history.Run:
		return history.Event{Kind: history.Run, Header: &history.Header{
			Format: history.Format, Consumers: []string{text("c", "d")}, ClockErrorMS: float64(upTo(2)), TransactionTimeoutMS: int64(upTo(2)),
		}}
	case history.Invoke:
		e.Plan, e.Warmup = text("", "drop-end", "drop-end+hold-commit", "mine"), upTo(5) == 5
	case history.Half, history.Check, history.Discard, history.Revive:
		e.Half, e.N = text("", "1", "2"), upTo(2)
	case history.End, history.Answer:
		e.Half, e.N, e.Decision, e.Dropped = text("", "1", "2"), upTo(2), history.Decision(upTo(2)), upTo(3) == 3
	case history.Local:
		e.Outcome, e.Version = history.Outcome(1+upTo(1)), uint64(upTo(2))
	case history.Send, history.Deliver, history.Apply:
		e.Consumer, e.Producer, e.Digest = text("", "c", "d"), text("", "p", "q"), text("", "1", "2")
		e.Group, e.Entity, e.Version = text("", "g", "h"), text("", "e"), uint64(upTo(3))
		e.Due = history.Time(upTo(6) * 1000)
		e.HasDue = e.Due > 0
	case history.Skip:
		e.Group, e.Version, e.Consumer = text("g", "h"), uint64(1+upTo(2)), text("", "c")
	case history.Transition:
		e.From, e.To = text("unpaid", "paid", ""), text("paid", "closed", "refunded")
	case history.Fault, history.Registered, history.Hit, history.Untested:
		e.Name = text("drop-end", "hold-commit", "mine")
		e.On = (e.Kind == history.Fault || e.Kind == history.Registered) && upTo(1) == 1
	}
	return e
})

// scripts lists the histories of the table tests.
func scripts(t *testing.T) (all [][]history.Event) {
	texts := slices.Sorted(maps.Values(passing))
	for _, c := range breaking {
		texts = append(texts, c.script)
	}
	for _, c := range inconclusive {
		texts = append(texts, c.script)
	}
	for _, text := range texts {
		all = append(all, script(t, text))
	}
	return all
}

// anyHistory adds noise to one of the table tests.
func anyHistory(t *testing.T) *rapid.Generator[[]history.Event] {
	known := rapid.SampledFrom(scripts(t))
	return rapid.Custom(func(t *rapid.T) []history.Event {
		return slices.Concat(known.Draw(t, "script"), rapid.SliceOfN(anyEvent, 0, 30).Draw(t, "noise"))
	})
}

func TestOrderAndRepeatsChangeNothing(t *testing.T) {
	histories := anyHistory(t)
	rapid.Check(t, func(t *rapid.T) {
		events := histories.Draw(t, "events")
		repeats := events[:rapid.IntRange(0, len(events)).Draw(t, "repeats")]
		want, got := Check(events), Check(rapid.Permutation(slices.Concat(events, repeats)).Draw(t, "shuffled"))
		require.Equal(t, want.BacklogSeries(), got.BacklogSeries())
		require.Equal(t, want.Summary, got.Summary)
	})
}

func TestAFileIsJudgedAsItsEventsAre(t *testing.T) {
	histories := anyHistory(t)
	rapid.Check(t, func(t *rapid.T) {
		events := histories.Draw(t, "events")
		var file bytes.Buffer
		w, j := history.NewWriter(&file), NewJudge()
		for _, e := range events {
			require.NoError(t, w.Write(e))
		}
		require.NoError(t, w.Flush())
		require.NoError(t, history.Read("file", &file, func(e *history.Event) {
			j.Add(e)
			j.Report() // leaves no trace in later ones
		}))
		want, got := Check(events).Summary, j.Report().Summary
		want.Run, got.Run = nil, nil // the writer adds the format
		require.Equal(t, want, got)
	})
}

func TestCountsAddUp(t *testing.T) {
	histories := anyHistory(t)
	rapid.Check(t, func(t *rapid.T) {
		r := Check(histories.Draw(t, "events"))
		for _, c := range append(slices.Collect(maps.Values(r.Counts.Topics)), r.Counts.Totals) {
			require.Equal(t, c.Requested, c.Committed+c.RolledBack+c.NoOutcome)
			require.Equal(t, c.Committed, c.Delivered+c.Undelivered)
		}
		fired, broken := 0, map[Invariant]int{}
		for _, p := range r.Plans {
			fired += p.Fired
			for inv, n := range p.Broken {
				broken[inv] += n
			}
		}
		require.Equal(t, r.Counts.Requested, fired)
		require.Equal(t, r.Violations, broken)
		require.Equal(t, r.Verdict == Pass, len(r.Missing)+len(r.Violations) == 0)

		series := r.BacklogSeries()
		require.Equal(t, r.Backlog.Final, series[len(series)-1].Size)
		require.Equal(t, r.Backlog.Peak, slices.MaxFunc(series, func(a, b BacklogPoint) int { return a.Size - b.Size }).Size)
	})
}

func requireNoPrefixFails(t require.TestingT, events []history.Event) {
	for _, last := range events {
		prefix := slices.DeleteFunc(slices.Clone(events), func(e history.Event) bool { return e.T > last.T && e.Kind != history.Run })
		require.Empty(t, Check(prefix).Findings, "cut after %d µs", last.T)
	}
}

func TestNoNearMissFailsWithoutItsTail(t *testing.T) {
	for name, text := range passing {
		t.Run(name, func(t *testing.T) { requireNoPrefixFails(t, script(t, text)) })
	}
}

// correctRun draws what a correct service could do, as seen by sources whose
// clocks are off, with acknowledgements that come after deliveries.
func correctRun(t *rapid.T) []history.Event {
	upTo := func(n int) history.Time { return history.Time(rapid.IntRange(0, n).Draw(t, "step")) * 1000 }
	clockError := upTo(3)
	events := []history.Event{
		{Kind: history.Run, Header: &history.Header{Consumers: []string{"c"}, ClockErrorMS: millis(clockError)}},
		{T: 1e9, Kind: history.Settled},
	}
	skew := map[string]history.Time{}
	var id string
	at := func(when history.Time, source string, e history.Event) {
		if _, ok := skew[source]; !ok {
			skew[source] = upTo(int(clockError / 1000))
		}
		e.T, e.Source, e.ID = when+skew[source], source, id
		events = append(events, e)
	}
	consume := func(when history.Time, topic string) {
		at(when, "broker", history.Event{Kind: history.Deliver, Topic: topic})
		at(when+upTo(9), "broker", history.Event{Kind: history.Deliver, Topic: topic})
		at(when, "consumer"+strconv.Itoa(int(upTo(1))), history.Event{Kind: history.Apply, Topic: topic, Consumer: "c"})
	}
	var applied history.Time
	for i := range uint64(rapid.IntRange(1, 4).Draw(t, "orders")) {
		id = strconv.FormatUint(i, 10)
		now := upTo(5)
		at(now, "driver", history.Event{Kind: history.Invoke})
		if upTo(1) == 0 { // a first try that rolls back
			at(now, "broker", history.Event{Kind: history.Half, Topic: "tx", Half: "1"})
			at(now+upTo(3), "mysql", history.Event{Kind: history.Local, Topic: "tx", Outcome: history.RolledBack})
			at(now+upTo(9), "broker", history.Event{Kind: history.Answer, Topic: "tx", Half: "1", Decision: history.Rollback})
		}
		at(now, "broker", history.Event{Kind: history.Half, Topic: "tx", Half: "2"})
		now += upTo(3)
		at(now, "mysql", history.Event{Kind: history.Local, Topic: "tx", Outcome: history.Committed})
		at(now+upTo(2), "broker", history.Event{Kind: history.End, Topic: "tx", Half: "2", Decision: history.Commit})
		consume(now+upTo(2), "tx")

		due := now + upTo(5)
		at(now+upTo(9), "service", history.Event{Kind: history.Send, Topic: "timer", Due: due + clockError, HasDue: true})
		due += clockError
		consume(due-upTo(int(clockError/1000)), "timer")
		if paid := now + upTo(9); paid < due {
			at(paid, "shop", history.Event{Kind: history.Transition, From: "unpaid", To: "paid"})
			at(paid+upTo(2), "desk", history.Event{Kind: history.Transition, From: "paid", To: "refunded"})
		} else {
			at(due-clockError, "shop", history.Event{Kind: history.Transition, From: "unpaid", To: "closed"})
		}

		applied += upTo(3)
		at(applied+upTo(3), "service", history.Event{Kind: history.Send, Topic: "ordered", Group: "g", Version: i + 1, Digest: id})
		if upTo(3) == 0 {
			at(applied, "reconciler", history.Event{Kind: history.Skip, Group: "g", Version: i + 1})
			at(applied+upTo(9), "broker", history.Event{Kind: history.Deliver, Topic: "ordered"})
		} else {
			consume(applied, "ordered")
		}
	}
	return events
}

func TestLosingTheTailNeverFails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := correctRun(t)
		r := Check(events)
		require.Equal(t, Pass, r.Verdict, "%v %v", r.Findings, r.Missing)
		requireNoPrefixFails(t, events)
	})
}

func TestSymbolsOutgrowTheirBlocks(t *testing.T) {
	var s symbols
	texts := []string{""}
	for i := range 3 * chunkSize {
		texts = append(texts, strconv.Itoa(i)+string(make([]byte, i%100)))
	}
	texts = append(texts, string(make([]byte, 2*blockSize)), "last")
	for range 2 {
		for n, text := range texts {
			if got := s.number(text); int(got) != n || s.text(got) != text {
				t.Fatalf("symbol %d came back as %d", n, got)
			}
		}
	}
}
