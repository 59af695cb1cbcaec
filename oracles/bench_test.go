package oracles

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/oracles/history"
)

// transactions is a passing history as a real run records it. One transaction
// in ten needs a check-back.
func transactions(n int) []history.Event {
	events := append(make([]history.Event, 0, 8*n), history.Event{Kind: history.Run, Header: &history.Header{Consumers: []string{"points"}}})
	const start = 1_800_000_000_000_000
	for i := range n {
		now, id, half := history.Time(start+i*1001), fmt.Sprintf("order-%010d", i), fmt.Sprintf("%032X", i)
		add := func(e history.Event) {
			now += 517
			e.T, e.ID, e.Seq = now, id, uint64(len(events))
			events = append(events, e)
		}
		add(history.Event{Kind: history.Invoke})
		add(history.Event{Kind: history.Half, Topic: "orders", Half: half})
		add(history.Event{Kind: history.Local, Topic: "orders", Outcome: history.Committed})
		add(history.Event{Kind: history.End, Topic: "orders", Half: half, Decision: history.Commit, Dropped: i%10 == 0})
		add(history.Event{Kind: history.Reply})
		if i%10 == 0 {
			now += 7e6
			add(history.Event{Kind: history.Check, Topic: "orders", Half: half, N: 1})
			add(history.Event{Kind: history.Answer, Topic: "orders", Half: half, N: 1, Decision: history.Commit})
		}
		add(history.Event{Kind: history.Deliver, Topic: "orders"})
		add(history.Event{Kind: history.Apply, Topic: "orders", Consumer: "points"})
	}
	return append(events, history.Event{T: history.Time(start + n*1001 + 8e6), Kind: history.Settled})
}

func reportRate(b *testing.B, events int) {
	b.ReportMetric(float64(events)*float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

func BenchmarkCheck(b *testing.B) {
	for _, n := range []int{2, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			events := transactions(n)
			runtime.GC()
			b.ReportAllocs()
			for b.Loop() {
				if r := Check(events); r.Verdict != Pass {
					b.Fatal(r.Findings, r.Missing)
				}
			}
			reportRate(b, len(events))
		})
	}
}

func BenchmarkVerify(b *testing.B) {
	events := transactions(100_000)
	var plain bytes.Buffer
	w := history.NewWriter(&plain)
	for _, e := range events {
		require.NoError(b, w.Write(e))
	}
	require.NoError(b, w.Flush())
	z, err := zstd.NewWriter(nil)
	require.NoError(b, err)
	count := len(events)
	for name, file := range map[string][]byte{"plain": plain.Bytes(), "zstd": z.EncodeAll(plain.Bytes(), nil)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				j := NewJudge()
				require.NoError(b, history.Read(name, bytes.NewReader(file), j.Add))
				require.Equal(b, Pass, j.Report().Verdict)
			}
			reportRate(b, count)
		})
	}
}
