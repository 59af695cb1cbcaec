package oracles

import (
	"fmt"
	"slices"
)

// Verdict is the answer to "did the service keep its promises?".
type Verdict uint8

// The verdicts. The zero Verdict is never a pass.
const (
	Inconclusive Verdict = iota
	Pass
	Fail
)

var verdictNames = []string{Inconclusive: "inconclusive", Pass: "pass", Fail: "fail"}

func (v Verdict) String() string {
	if int(v) >= len(verdictNames) {
		v = Inconclusive
	}
	return verdictNames[v]
}

// ExitCode is 0 for Pass, 1 for Fail and 2 for Inconclusive.
func (v Verdict) ExitCode() int {
	switch v {
	case Pass:
		return 0
	case Fail:
		return 1
	default:
		return 2
	}
}

// Worse returns whichever of v and w outranks the other: Fail, then
// Inconclusive, then Pass.
func (v Verdict) Worse(w Verdict) Verdict {
	if v == Pass || w == Fail {
		return w
	}
	return v
}

// MarshalText spells the verdict as String does.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(verdictNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown verdict %q", text)
	}
	*v = Verdict(i)
	return nil
}

// Invariant names one way to break a promise.
type Invariant string

// The invariants.
const (
	Lost          Invariant = "lost"
	Phantom       Invariant = "phantom"
	Dirty         Invariant = "dirty"
	Conflict      Invariant = "conflict"
	Stuck         Invariant = "stuck"
	DoubleApply   Invariant = "double-apply"
	OutOfOrder    Invariant = "out-of-order"
	VersionClash  Invariant = "version-clash"
	Early         Invariant = "early"
	BadTransition Invariant = "bad-transition"
)

var invariants = [...]struct {
	name    Invariant
	meaning string
}{
	{Lost, "a committed message was never delivered, or never applied"},
	{Phantom, "a message was delivered although its transaction rolled back"},
	{Dirty, "a message was delivered before its transaction committed"},
	{Conflict, "one half message got both commit and rollback"},
	{Stuck, "no decision on a half message ever reached the broker"},
	{DoubleApply, "a consumer applied one message twice"},
	{OutOfOrder, "a consumer applied a version before a lower one"},
	{VersionClash, "one version of an entity came with two contents"},
	{Early, "a delayed message was delivered before it was due"},
	{BadTransition, "an order left its state machine"},
}

// Invariants lists every invariant, in the order of reports.
func Invariants() []Invariant {
	names := make([]Invariant, len(invariants))
	for i, row := range invariants {
		names[i] = row.name
	}
	return names
}

// Meaning says in plain words what happened when the invariant is broken.
func (inv Invariant) Meaning() string {
	if i := inv.rank(); i < len(invariants) {
		return invariants[i].meaning
	}
	return ""
}

// Protocol reports whether the invariant is about the exchange with the
// broker. The others are about what the business sees.
func (inv Invariant) Protocol() bool { return inv == Conflict || inv == Stuck }

func (inv Invariant) rank() int {
	for i := range invariants {
		if invariants[i].name == inv {
			return i
		}
	}
	return len(invariants)
}

// Measure names a latency.
type Measure string

// The measures.
const (
	CheckbackLatency Measure = "checkback_latency"
	FirstCheckWait   Measure = "first_check_wait"
	Resolution       Measure = "resolution"
	SendLatency      Measure = "send_latency"
	Visibility       Measure = "visibility"
	TimerLateness    Measure = "timer_lateness"
	TimerEffect      Measure = "timer_effect"
	GapWait          Measure = "gap_wait"
)

var measures = [...]Measure{CheckbackLatency, FirstCheckWait, Resolution, SendLatency, Visibility, TimerLateness, TimerEffect, GapWait}

// Measures lists every measure, in the order of reports.
func Measures() []Measure { return slices.Clone(measures[:]) }
