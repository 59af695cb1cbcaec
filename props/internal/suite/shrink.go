package suite

import (
	"slices"
	"time"
)

const (
	// A plan can shrink to a dead end. While the best is longer than
	// shortEnough, up to freshStarts other failing plans are tried.
	shortEnough = 6
	freshStarts = 12
	// maxHangs bounds the goroutines that shrinking abandons.
	maxHangs = 24
)

// shrinker looks for a smaller plan that breaks the same promise.
type shrinker[C, S any] struct {
	suite    Suite[C, S]
	best     *Failure[C, S]
	patience time.Duration
	deadline time.Time
	hangs    int
}

// shortest returns the smallest failure that it can find from first, or from
// the plans that follow it.
func (s Suite[C, S]) shortest(first *Failure[C, S], next func() Plan[C, S], o Options) *Failure[C, S] {
	if first.Promise == NoRunaway {
		return first // it is still allocating
	}
	// A short patience can mistake a slow call for a hang, so the result is
	// confirmed with the full one.
	k := shrinker[C, S]{suite: s, best: first, patience: o.Patience / 50, deadline: time.Now().Add(o.ShrinkTime)}
	k.shrink()
	best := k.best
	for played, starts := 0, 0; played < o.Cases && starts < freshStarts && len(best.Steps) > shortEnough && k.mayPlay(); played++ {
		if k.try(next()) {
			starts++
			if k.shrink(); len(k.best.Steps) < len(best.Steps) {
				best = k.best
			}
		}
	}

	// A target that iterates over a map may not fail every time.
	for range 20 {
		c := newCase(true)
		if v := s.watch(best.Plan, c, o.Patience); v != nil {
			return failure(best.Plan, c, v)
		}
	}
	if best.Promise == NoHang {
		best = first
	}
	best.Detail += "\nThe same steps passed when played again: the target is not deterministic, or its instances share state."
	return best
}

func (k *shrinker[C, S]) mayPlay() bool {
	return k.hangs < maxHangs && time.Now().Before(k.deadline)
}

// try makes plan the best if it breaks the same promise.
func (k *shrinker[C, S]) try(plan Plan[C, S]) bool {
	if !k.mayPlay() {
		return false
	}
	c := newCase(false)
	v := k.suite.watch(plan, c, k.patience)
	switch {
	case v == nil:
		return false
	case v.Promise == NoHang:
		k.hangs++
	case v.Promise == NoRunaway:
		k.hangs = maxHangs
	}
	if v.Promise != k.best.Promise {
		return false
	}
	k.best = failure(plan, c, v)
	return true
}

func (k *shrinker[C, S]) shrink() {
	for progress := true; progress; {
		progress = k.removeRuns()
		progress = k.simplify() || progress || k.removePair()
	}
}

// trySplice tries the best plan with steps[from:to] replaced.
func (k *shrinker[C, S]) trySplice(from, to int, with ...S) bool {
	steps := k.best.Steps
	return k.try(Plan[C, S]{k.best.Setup, slices.Concat(steps[:from], with, steps[to:])})
}

// removeRuns removes ever shorter runs of steps.
func (k *shrinker[C, S]) removeRuns() (progress bool) {
	for size := max(1, len(k.best.Steps)/2); size > 0; size /= 2 {
		for i := 0; i+size <= len(k.best.Steps); {
			if k.trySplice(i, i+size) {
				progress = true
			} else {
				i += size
			}
		}
	}
	return progress
}

// removePair removes two steps that only make sense together.
func (k *shrinker[C, S]) removePair() bool {
	const affordable = 24
	steps := k.best.Steps
	if len(steps) > affordable {
		return false
	}
	for j := range steps {
		for i := range j {
			if k.trySplice(i, j+1, steps[i+1:j]...) {
				return true
			}
		}
	}
	return false
}

// simplify replaces the setup and each step by simpler ones while it can.
func (k *shrinker[C, S]) simplify() (progress bool) {
	if simpler := k.suite.SimplerSetup; simpler != nil {
		works := func(setup C) bool { return k.try(Plan[C, S]{setup, k.best.Steps}) }
		for slices.ContainsFunc(simpler(k.best.Setup), works) {
			progress = true
		}
	}
	if simpler := k.suite.SimplerStep; simpler != nil {
		for i := 0; i < len(k.best.Steps); {
			if slices.ContainsFunc(simpler(k.best.Steps[i]), func(step S) bool { return k.trySplice(i, i+1, step) }) {
				progress = true
			} else {
				i++
			}
		}
	}
	return progress
}

// Smaller returns numbers from floor up to just below n, boldest first, so that
// taking the first that still fails is a binary search. It is for SimplerStep.
func Smaller[N ~uint8 | ~int | ~int64 | ~uint64](n, floor N) []N {
	if n <= floor {
		return nil
	}
	smaller := []N{floor}
	if far := 1 << 16; uint64(n-floor) > uint64(far) {
		// Small values, or none: a boundary that is far away is not worth the search.
		return append(smaller, floor+1, floor+2, floor+1<<4, floor+N(far>>8), floor+N(far))
	}
	for step := (n - floor) / 2; step > 0; step /= 2 {
		smaller = append(smaller, n-step)
	}
	return smaller
}
