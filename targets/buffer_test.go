package targets

import "testing"

func applyNothing(Event) error { return nil }

func TestBufferKeepsNothingOfRefusedOrForgottenGroups(t *testing.T) {
	b := NewOrderingBuffer(Limits{PerGroup: 1, Total: 1}).(*buffer)
	for _, offer := range []struct {
		Event
		want Outcome
	}{
		{Event{Group: "waits", Version: 2}, Buffered},
		{Event{Group: "no room", Version: 2}, Full},
		{Event{Group: "no version"}, Rejected},
	} {
		if got, _ := b.Offer(offer.Event, 0, applyNothing); got != offer.want {
			t.Errorf("Offer(%v) = %v, want %v", offer.Event, got, offer.want)
		}
	}
	b.Forget("waits")
	if len(b.groups) != 0 || b.waiting != (arrivals{}) {
		t.Errorf("left with groups %v and waiting %+v", b.groups, b.waiting)
	}
}

func TestBufferTakesNegativeLimitsAsZero(t *testing.T) {
	b := NewOrderingBuffer(Limits{PerGroup: -1, Total: -1, Remember: -1, Wait: -1})
	for i, want := range []Outcome{Full, Applied, Stale} {
		if got, err := b.Offer(Event{Version: []uint64{2, 1, 1}[i]}, 0, applyNothing); got != want || err != nil {
			t.Errorf("offer %d = %v, %v; want %v", i+1, got, err, want)
		}
	}
}
