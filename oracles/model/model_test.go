package model

import (
	"errors"
	"slices"
	"testing"

	"github.com/checkback/checkback/targets"
)

// The suites compare the models with other code. These tests tie them to the
// contract's own words.

func TestScheduler(t *testing.T) {
	s := Scheduler{}
	for _, add := range []struct {
		id, due int64
		ok      bool
	}{{3, 20, true}, {2, 10, true}, {1, 10, true}, {4, 0, true}, {1, 5, false}, {0, 5, false}, {5, -1, false}} {
		if err := s.Add(add.id, add.due); (err == nil) != add.ok {
			t.Errorf("Add(%d, %d) = %v", add.id, add.due, err)
		}
	}
	if first, second := s.Cancel(4), s.Cancel(4); !first || second {
		t.Errorf("Cancel twice = %t, %t", first, second)
	}
	for _, drain := range []struct {
		now  int64
		want []int64
	}{{-1, nil}, {10, []int64{1, 2}}, {19, nil}, {20, []int64{3}}} {
		if got, err := s.Drain(drain.now); !slices.Equal(got, drain.want) || (err != nil) != (drain.now < 0) {
			t.Errorf("Drain(%d) = %v, %v; want %v", drain.now, got, err, drain.want)
		}
	}
}

// failingAt returns an apply function that records versions and fails for one.
func failingAt(version uint64, applied *[]uint64) func(targets.Event) error {
	return func(e targets.Event) error {
		if e.Version == version {
			return errors.New("failed")
		}
		*applied = append(*applied, e.Version)
		return nil
	}
}

func TestOffer(t *testing.T) {
	b := NewOrderingBuffer(targets.Limits{PerGroup: 2, Total: 2, Remember: 2})
	for _, row := range []struct {
		name                  string
		version, digest, fail uint64
		want                  targets.Outcome
		wantErr               bool
		applies               []uint64
	}{
		{name: "version 0", want: targets.Rejected, wantErr: true},
		{name: "later", version: 3, want: targets.Buffered},
		{name: "later still", version: 2, want: targets.Buffered},
		{name: "no room", version: 4, want: targets.Full},
		{name: "waiting, same digest", version: 3, want: targets.Buffered},
		{name: "waiting, other digest", version: 3, digest: 1, want: targets.Conflict},
		{name: "next fails", version: 1, fail: 1, want: targets.Rejected, wantErr: true},
		{name: "next, though full", version: 1, fail: 2, want: targets.Applied, wantErr: true, applies: []uint64{1}},
		{name: "remembered, other digest", version: 1, digest: 1, want: targets.Conflict},
		{name: "a duplicate retries", version: 1, fail: 3, want: targets.Duplicate, wantErr: true, applies: []uint64{2}},
		{name: "a repeat applies", version: 3, want: targets.Applied, applies: []uint64{3}},
		{name: "forgotten", version: 1, want: targets.Stale},
		{name: "oldest remembered", version: 2, want: targets.Duplicate},
	} {
		var applied []uint64
		got, err := b.Offer(targets.Event{Version: row.version, Digest: row.digest}, 0, failingAt(row.fail, &applied))
		if got != row.want || (err != nil) != row.wantErr || !slices.Equal(applied, row.applies) {
			t.Fatalf("%s: got %v, %v, and applied %v", row.name, got, err, applied)
		}
	}
}

func TestOverdueAdvanceAndForget(t *testing.T) {
	b := NewOrderingBuffer(targets.Limits{PerGroup: 9, Total: 9, Wait: 10})
	var applied []uint64
	apply := failingAt(0, &applied)
	for now, e := range []targets.Event{{Group: "b", Version: 3}, {Group: "a", Version: 2}, {Group: "b", Version: 5}, {Group: "b", Version: 3}} {
		if got, err := b.Offer(e, int64(now), apply); got != targets.Buffered {
			t.Fatalf("Offer(%v) = %v, %v", e, got, err)
		}
	}
	overdue := func(now int64, want ...targets.Gap) {
		t.Helper()
		if got := b.Overdue(now); !slices.Equal(got, want) {
			t.Errorf("Overdue(%d) = %v, want %v", now, got, want)
		}
	}
	gapA, gapB := targets.Gap{Group: "a", Missing: 1}, targets.Gap{Group: "b", Missing: 1}
	overdue(9)
	overdue(10, gapB)
	overdue(11, gapA, gapB)
	if err := b.Advance("b", 5, apply); err != nil || !slices.Equal(applied, []uint64{5}) {
		t.Errorf("Advance = %v, and applied %v; want version 5 alone", err, applied)
	}
	overdue(99, gapA)
	b.Forget("a")
	overdue(99)
	if b.Waiting() != 0 {
		t.Errorf("%d events still count as waiting", b.Waiting())
	}
}
