package oracles

import (
	"cmp"
	"slices"
	"time"

	"github.com/checkback/checkback/oracles/history"
)

// BacklogPoint is the UNKNOWN backlog at one instant.
type BacklogPoint struct {
	T          history.Time
	Size       int
	Oldest     time.Duration
	ChecksLeft int // the least that any half has left; the whole budget if Size is 0
}

// backlog records when each half was in the UNKNOWN backlog.
type backlog struct {
	checkMax int
	stays    []stay
	budgets  []level // the checks that a half had left
	peakAt   history.Time
}

// stay is one half's time in the backlog. To is never if it did not leave.
type stay struct {
	Span
	stored  history.Time
	waiting history.Time // since it was stored, or revived
}

// level is a value that holds for a time.
type level struct {
	Span
	value int64
}

func (t *trial) trackBacklog(h *half, facts []fact) {
	b := &t.report.backlog
	stored := min(h.stored, facts[0].t)
	s := stay{Span{stored + t.timeout, never}, stored, stored}
	firstBudget, used, parked := len(b.budgets), 0, false
	leave := func(at history.Time) {
		if s.To = at; !parked && s.From < s.To && s.From <= t.end {
			b.stays = append(b.stays, s)
			for i := firstBudget; i < len(b.budgets); i++ {
				b.budgets[i].Span = Span{max(b.budgets[i].From, s.From), s.To}
			}
			firstBudget = len(b.budgets)
		}
		b.budgets = b.budgets[:firstBudget]
	}
	for i := 0; i < len(facts) && facts[i].t < h.decided; i++ {
		switch f := &facts[i]; f.kind {
		case history.End, history.Answer:
			if !f.is(isDropped) {
				s.From = min(s.From, f.t)
			}
		case history.Check:
			used = cmp.Or(int(f.more), used+1)
			b.budgets = append(b.budgets, level{Span{From: f.t}, int64(max(b.checkMax-used, 0))})
		case history.Discard:
			leave(f.t)
			parked = true
		case history.Revive:
			if parked {
				s.From, s.waiting, used, parked = max(f.t, min(s.From, stored+t.timeout)), f.t, 0, false
				b.budgets = b.budgets[:firstBudget]
			}
		}
	}
	leave(h.decided)
}

func (t *trial) reportBacklog() {
	r := t.report
	b := &r.backlog
	r.Backlog.ChecksLeft = b.checkMax
	for _, l := range b.budgets {
		r.Backlog.ChecksLeft = min(r.Backlog.ChecksLeft, int(l.value))
	}
	ins, outs := make([]history.Time, len(b.stays)), make([]history.Time, len(b.stays))
	for i, s := range b.stays {
		ins[i], outs[i] = s.From, s.To
		r.Backlog.Final += one(s.To == never)
		r.Backlog.OldestMS = max(r.Backlog.OldestMS, millis(min(s.To, r.End)-s.stored))
	}
	slices.Sort(ins)
	slices.Sort(outs)
	gone := 0
	for i, at := range ins {
		for outs[gone] <= at {
			gone++
		}
		if size := i + 1 - gone; size > r.Backlog.Peak {
			r.Backlog.Peak, b.peakAt = size, at
		}
	}
	t.reportOutages()
}

// drain counts the halves that were waiting at an instant and have been in the
// backlog, and returns when the last of them left it.
func (b *backlog) drain(at history.Time) (size int, done history.Time) {
	done = at
	for _, s := range b.stays {
		if s.waiting <= at && at < s.To {
			size, done = size+1, max(done, s.To)
		}
	}
	return size, done
}

// A series has a point every seriesStep, or a multiple if it would otherwise
// have more than seriesPoints.
const (
	seriesStep   = history.Time(100 * time.Millisecond / time.Microsecond)
	seriesPoints = 2000
)

// BacklogSeries samples the backlog at even steps from Start, at its peak, and
// at End.
func (r *Report) BacklogSeries() []BacklogPoint {
	b := &r.backlog
	times := []history.Time{r.End}
	step := seriesStep * (1 + (r.End-r.Start)/(seriesStep*seriesPoints))
	for at := r.Start; at < r.End; at += step {
		times = append(times, at)
	}
	if len(b.stays) > 0 {
		times = append(times, b.peakAt)
	}
	slices.Sort(times)
	times = slices.Compact(times)

	growth, births := make([]int, len(times)+1), make([]level, len(b.stays))
	for i, s := range b.stays {
		from, to := s.cover(times)
		growth[from]++
		growth[to]--
		births[i] = level{s.Span, int64(s.stored)}
	}
	born := lowest(times, births, int64(never))
	left := lowest(times, slices.Clone(b.budgets), int64(b.checkMax))
	points, size := make([]BacklogPoint, len(times)), 0
	for i, at := range times {
		size += growth[i]
		points[i] = BacklogPoint{at, size, at.Sub(min(at, history.Time(born[i]))), int(left[i])}
	}
	return points
}

// cover returns the range of the sorted times that lie in the span.
func (s Span) cover(times []history.Time) (from, to int) {
	from, _ = slices.BinarySearch(times, s.From)
	to, _ = slices.BinarySearch(times, s.To)
	return from, to
}

// lowest returns, for each time, the lowest level that holds then, or else
// none. It sorts the levels, and sets each time once.
func lowest(times []history.Time, levels []level, none int64) []int64 {
	slices.SortFunc(levels, func(a, b level) int { return cmp.Compare(a.value, b.value) })
	values := slices.Repeat([]int64{none}, len(times))
	setUpTo := make([]int, len(times)) // if not 0, all from here to there are set
	for _, l := range levels {
		from, to := l.cover(times)
		for i := from; i < to; {
			next := setUpTo[i]
			if next == 0 {
				values[i], next = l.value, i+1
			}
			setUpTo[i], i = max(next, to), next
		}
	}
	return values
}
