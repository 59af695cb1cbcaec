package load

import (
	"strings"
	"testing"

	"github.com/checkback/checkback/load/internal/ledger"
)

func TestWhatKeepsARunFromSettling(t *testing.T) {
	writer := func(id string) survey { return survey{writers: map[string]bool{id: true}} }
	halves := func(n, unscanned int) survey { return survey{open: ledger.Open{Halves: n, Unscanned: unscanned}} }
	for name, c := range map[string]struct {
		last, now     survey
		outOfPatience bool
		want          string
	}{
		"two quiet surveys":              {},
		"one quiet survey":               {last: survey{underWay: "retries"}, want: "the last events"},
		"progress in between":            {now: survey{open: ledger.Open{Progress: 1}}, want: "the last events"},
		"short transactions of a poller": {last: writer("7"), now: writer("8")},
		"one open transaction":           {last: writer("7"), now: writer("7"), outOfPatience: true, want: "an open transaction"},
		"a consumer that lags":           {now: survey{underWay: "retries"}, outOfPatience: true, want: "retries"},
		"undecided halves":               {now: halves(2, 0), want: "2 halves"},
		"halves that had their chance":   {now: halves(2, 0), outOfPatience: true},
		"halves that the broker ignores": {now: halves(2, 1), outOfPatience: true, want: "2 halves"},
	} {
		if got := c.now.waitingAfter(c.last, c.outOfPatience); !strings.HasPrefix(got, c.want) || (c.want == "" && got != "") {
			t.Errorf("%s: waiting for %q, want %q", name, got, c.want)
		}
	}
}
