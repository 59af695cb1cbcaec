package props

import (
	"fmt"
	"slices"
	"strings"

	"github.com/checkback/checkback/props/internal/suite"
)

type schedulerOp uint8

const (
	schedulerAdd schedulerOp = iota
	schedulerCancel
	schedulerDrain
	schedulerDrainAndWrite // the caller then overwrites the result
)

// schedulerCall is one call of a Scheduler.
type schedulerCall struct {
	op       schedulerOp
	id, time int64
}

func (c schedulerCall) String() string { return c.op.format(c.id, c.time) }

func (op schedulerOp) format(id, time any) string {
	switch op {
	case schedulerAdd:
		return fmt.Sprintf("Add(id %v, due %v)", id, time)
	case schedulerCancel:
		return fmt.Sprintf("Cancel(id %v)", id)
	default:
		return fmt.Sprintf("Drain(%v)", time)
	}
}

// schedulerStep is a call, or a burst of n of them with ids and times that go
// up from the call's.
type schedulerStep struct {
	schedulerCall
	undo       schedulerOp // if not schedulerAdd, a cancel or a drain that follows each call
	n          int
	ids, times suite.Order
	timeStride int64
	second     bool // on another instance
}

// at is the call with the id and the time that are that far into the burst.
func (s schedulerStep) at(id, time int64) schedulerCall {
	c := s.schedulerCall
	if c.id >= 0 && c.time >= 0 {
		c.id, c.time = suite.Offset(c.id, id), suite.Offset(c.time, time*s.timeStride)
	}
	return c
}

func (s schedulerStep) calls(yield func(schedulerCall) bool) {
	for i := range s.n {
		c := s.at(s.ids.At(i, s.n), s.times.At(i, s.n))
		if !yield(c) || s.undo != schedulerAdd && !yield(schedulerCall{s.undo, c.id, c.time}) {
			return
		}
	}
}

func (s schedulerStep) String() string {
	var b strings.Builder
	if s.second {
		b.WriteString("on a second instance: ")
	}
	if s.n > 1 {
		fmt.Fprintf(&b, "%d times ", s.n)
	}
	last := s.at(int64(s.n-1), int64(s.n-1))
	b.WriteString(s.op.format(s.ids.Span(s.id, last.id), s.times.Span(s.time, last.time)))
	if s.undo != schedulerAdd {
		b.WriteString(", then " + s.undo.format("the same", "its due time"))
	}
	if s.op == schedulerDrainAndWrite {
		b.WriteString(", and overwrite the result")
	}
	return b.String()
}

func (s schedulerStep) simpler() []schedulerStep {
	type step = schedulerStep
	var plain []step
	if s.op == schedulerDrainAndWrite {
		plain = suite.Variants(s, []schedulerOp{schedulerDrain}, func(s *step, op schedulerOp) { s.op = op })
	}
	return slices.Concat(plain,
		suite.Variants(s, suite.Smaller(s.n, 1), func(s *step, n int) { s.n = n }),
		suite.Variants(s, suite.Smaller(s.ids, suite.Same), func(s *step, o suite.Order) { s.ids = o }),
		suite.Variants(s, suite.Smaller(s.times, suite.Same), func(s *step, o suite.Order) { s.times = o }),
		suite.Variants(s, suite.Smaller(s.timeStride, 1), func(s *step, n int64) { s.timeStride = n }),
		suite.Variants(s, suite.Smaller(s.id, 1), func(s *step, id int64) { s.id = id }),
		suite.Variants(s, suite.Smaller(s.time, 0), func(s *step, time int64) { s.time = time }),
	)
}
