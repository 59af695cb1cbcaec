package results

import (
	"strings"
	"testing"
	"time"
)

func TestPlainProgress(t *testing.T) {
	var out strings.Builder
	var now time.Time
	p := NewProgress(&out)
	p.now = func() time.Time { return now }
	p.Show(Status{Phase: "start"})
	p.Say("two\nlines\x1b[2J\n")
	for second := 1; second <= 7; second++ {
		now = now.Add(time.Second)
		p.Show(Status{Phase: "load", Elapsed: time.Duration(second) * time.Second, Requested: second})
	}
	p.Done()
	p.Show(Status{Phase: "late"})
	want := `  0s start
two
lines\x1b[2J
  1s load  requested 1  committed 0  delivered 0  applied 0  undecided 0  checks 0
  6s load  requested 6  committed 0  delivered 0  applied 0  undecided 0  checks 0
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

func TestLiveProgress(t *testing.T) {
	var out strings.Builder
	p := NewProgress(&out)
	p.columns = func() int { return 50 }
	status := Status{Phase: "load", Requested: 6000, Undecided: 7, Note: "订单订单订单订单"}
	p.Show(status)
	p.Show(status)
	p.Say("said")
	p.Done()
	const line = "  0s load  requested 6000  undecided 7  订单订单…"
	if want := clearLine + line + clearLine + "said\n" + line + clearLine; out.String() != want {
		t.Errorf("got  %q\nwant %q", out.String(), want)
	}
}
