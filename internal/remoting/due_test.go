package remoting

import (
	"testing"
	"time"
)

func TestDueFollowsTheBrokersPriorities(t *testing.T) {
	levels, err := ParseLevels("1s 2m 1d")
	if err != nil {
		t.Fatal(err)
	}
	now, at := time.UnixMilli(1000), Properties("").With(PropTimerAt, "1700")
	for properties, want := range map[Properties]time.Duration{
		"":                              0,
		at:                              700 * time.Millisecond,
		at.With(PropDelayLevel, "0"):    700 * time.Millisecond,
		at.With("TIMER_DELAY_MS", "5"):  5 * time.Millisecond,
		at.With("TIMER_DELAY_SEC", "5"): 5 * time.Second,
		at.With(PropDelayLevel, "2"):    2 * time.Minute,
		at.With(PropDelayLevel, "18"):   24 * time.Hour,
	} {
		if due, _ := (&Message{Properties: properties}).Due(now, levels); due.Sub(now) != want {
			t.Errorf("%q is due after %v, want %v", properties, due.Sub(now), want)
		}
	}
	if _, err := ParseLevels("1s 500ms"); err == nil {
		t.Error("a unit that the broker does not know was accepted")
	}
}
