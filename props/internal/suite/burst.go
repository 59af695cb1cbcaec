package suite

import (
	"fmt"
	"slices"
)

// Order is the way in which a burst of n calls goes through n values.
type Order uint8

// The orders, simplest first.
const (
	Same Order = iota // the first value every time
	Rising
	Falling
	Scattered
)

// At returns which of the n values call i takes.
func (o Order) At(i, n int) int64 {
	const prime = 7919 // above any burst, so every value comes once
	return int64([...]int{0, i, n - 1 - i, (i + 1) * prime % n}[o])
}

// Span describes the values from first to last in this order.
func (o Order) Span(first, last any) string {
	if o == Same || first == last {
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%v..%v %s", first, last, [...]string{"", "rising", "falling", "scattered"}[o])
}

// Variants returns a copy of whole for each of the values, which set stores in
// it. It is for SimplerStep and SimplerSetup.
func Variants[W, V any](whole W, values []V, set func(*W, V)) []W {
	variants := slices.Repeat([]W{whole}, len(values))
	for i, v := range values {
		set(&variants[i], v)
	}
	return variants
}

// Difference describes how two lists differ, cut to the part that matters.
func Difference[V comparable](got, want []V) string {
	const shown = 8
	if len(got) <= shown && len(want) <= shown {
		return fmt.Sprintf("%v, want %v", got, want)
	}
	i := 0
	for i < len(got) && i < len(want) && got[i] == want[i] {
		i++
	}
	return fmt.Sprintf("%d items, want %d; from index %d: %v, want %v",
		len(got), len(want), i, got[i:min(len(got), i+shown)], want[i:min(len(want), i+shown)])
}

// Kept holds slices that a target returned, to see whether they change later.
type Kept[V comparable] []struct{ held, copied []V }

// Keep remembers s and what it holds now. It lets the oldest go.
func (k *Kept[V]) Keep(s []V) {
	const most = 8
	if len(s) > 0 {
		*k = append((*k)[max(0, len(*k)-most):], struct{ held, copied []V }{s, slices.Clone(s)})
	}
}

// Changed describes a kept slice that has changed, or returns "".
func (k Kept[V]) Changed() string {
	for _, s := range k {
		if !slices.Equal(s.held, s.copied) {
			return "an earlier result now holds " + Difference(s.held, s.copied)
		}
	}
	return ""
}
