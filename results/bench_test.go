package results

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
)

var (
	benchEvents = flag.Int("events", 100_000, "the length of BenchmarkWrite's history")
	benchFolder = flag.String("folder", "", "keep BenchmarkWrite's run in this new `folder`")
)

// BenchmarkWrite reports on a history in which one order in ten is checked back
// and one in a thousand is lost.
func BenchmarkWrite(b *testing.B) {
	dir := *benchFolder
	if dir == "" {
		dir = b.TempDir()
	}
	f, err := Create(dir)
	must(b, err)
	ms := 0
	for events := 0; events < *benchEvents; ms++ {
		var s story
		switch id := fmt.Sprint("order-", ms); {
		case ms%1000 == 0:
			s.order(ms, id, faults.HoldCommit|faults.DropEnd, history.Rollback)
		case ms%10 == 0:
			s.order(ms, id, faults.DropEnd, history.Commit)
		default:
			s.order(ms, id, 0, history.Commit)
		}
		for _, e := range s {
			f.Record(e)
		}
		events += len(s)
	}
	var end story
	end.add(ms+5000, "", history.Event{Kind: history.Settled})
	f.Record(end[0])
	must(b, f.Close())
	for b.Loop() {
		_, err := Write(dir)
		must(b, err)
	}
	page, err := os.Stat(filepath.Join(dir, PageFile))
	must(b, err)
	b.ReportMetric(float64(page.Size()), "page-bytes")
}
