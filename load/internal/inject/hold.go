package inject

import (
	"time"

	"github.com/checkback/checkback/internal/faults"
)

const (
	// chanceToAnswer is how long a hold waits for an answer once the service has
	// the check-back. A listener may be blocked by the very transaction that is held.
	chanceToAnswer = time.Second
	// A lull is this long with no check-back and no answer.
	lull, longestLullWait = 100 * time.Millisecond, 700 * time.Millisecond
	slowApply             = 500 * time.Millisecond
)

// hold keeps one frame or statement back. All but its timer run under the
// Injector's lock.
type hold struct {
	fault    faults.Plan
	released chan struct{}
	over     bool
	timer    *time.Timer
}

// hold starts a hold that ends by itself after the given time. timeUp says
// whether lasting that long is all that it is meant to do.
func (in *Injector) hold(fault faults.Plan, longest time.Duration, timeUp bool) *hold {
	h := &hold{fault: fault, released: make(chan struct{})}
	in.busy.Add(1)
	if fault.Has(faults.Holds | faults.Races) {
		in.heldSQL++
	}
	h.timer = in.releaseAfter(longest, []*hold{h}, timeUp)
	return h
}

// holdForChance holds until a check-back has had its chance.
func (in *Injector) holdForChance(s *subject, fault faults.Plan) <-chan struct{} {
	if len(s.decided) >= s.halves {
		return in.hold(fault, chanceToAnswer, true).released
	}
	longest := in.LongestHold
	if s.checkedElsewhere {
		longest = 2 * in.Round // with no check-back by then, that one decided the half
	}
	h := in.hold(fault, longest, s.checkedElsewhere)
	s.untilChance = append(s.untilChance, h)
	return h.released
}

// holdForLull holds a check-back whose queries are to fail until the rest of its
// round has been answered. A listener that looks up many ids in one query would
// otherwise fail them all, and the plans would not be independent.
func (in *Injector) holdForLull() <-chan struct{} {
	if in.untilLull == nil || in.untilLull.over {
		in.untilLull = in.hold(faults.FailCheckQuery, longestLullWait, true)
		in.awaitLull(in.untilLull)
	}
	return in.untilLull.released
}

func (in *Injector) awaitLull(h *hold) {
	time.AfterFunc(lull-time.Since(in.lastChecking), func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		if h.over || time.Since(in.lastChecking) >= lull {
			in.release([]*hold{h}, true)
		} else {
			in.awaitLull(h)
		}
	})
}

func (in *Injector) releaseAfter(d time.Duration, holds []*hold, served bool) *time.Timer {
	return time.AfterFunc(d, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.release(holds, served)
	})
}

// release ends holds. served says that what they were waiting for has happened.
func (in *Injector) release(holds []*hold, served bool) {
	for _, h := range holds {
		if h.over {
			continue
		}
		h.over = true
		h.timer.Stop()
		close(h.released)
		in.busy.Add(-1)
		if h.fault.Has(faults.Holds | faults.Races) {
			in.heldSQL--
		}
		if served {
			in.chanced |= h.fault
		}
	}
}
