package props

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
)

// bufferLimits is the setup of a plan.
type bufferLimits targets.Limits

var secondBufferLimits = bufferLimits{PerGroup: 2, Total: 3, Remember: 1, Wait: 1}

func (l bufferLimits) String() string { return fmt.Sprintf("Limits%+v", targets.Limits(l)) }

func (l bufferLimits) simpler() []bufferLimits {
	return slices.Concat(
		suite.Variants(l, suite.Smaller(l.PerGroup, 0), func(l *bufferLimits, n int) { l.PerGroup = n }),
		suite.Variants(l, suite.Smaller(l.Total, 0), func(l *bufferLimits, n int) { l.Total = n }),
		suite.Variants(l, suite.Smaller(l.Remember, 0), func(l *bufferLimits, n int) { l.Remember = n }),
		suite.Variants(l, suite.Smaller(l.Wait, 0), func(l *bufferLimits, n int64) { l.Wait = n }),
	)
}

type bufferOp uint8

const (
	bufferOffer bufferOp = iota
	bufferAdvance
	bufferOverdue
	bufferForget
)

// bufferCall is one call of an OrderingBuffer.
type bufferCall struct {
	op            bufferOp
	targets.Event // for Advance, Version is next
	now           int64
	fail          uint64 // the version whose apply fails in this call, or 0
}

func (c bufferCall) String() string {
	return c.format(strconv.Quote(c.Group), c.Version, c.Digest, c.now)
}

func (c bufferCall) format(group string, version, digest, now any) string {
	failing := ""
	if c.fail != 0 {
		failing = fmt.Sprintf(", where apply fails for v%d", c.fail)
	}
	switch c.op {
	case bufferOffer:
		return fmt.Sprintf("Offer(%s v%v, digest %v, now %v)%s", group, version, digest, now, failing)
	case bufferAdvance:
		return fmt.Sprintf("Advance(%s, next %v)%s", group, version, failing)
	case bufferOverdue:
		return fmt.Sprintf("Overdue(%v)", now)
	default:
		return fmt.Sprintf("Forget(%s)", group)
	}
}

// bufferStep is a call, or a burst of n of them over versions or over groups.
type bufferStep struct {
	bufferCall
	n                int
	versions, groups suite.Order
	digestStride     uint64 // from one version to the next
	tick             int64  // from one call to the next
	second           bool   // on another instance
}

// numbered is the name of a burst's group number i.
func (s bufferStep) numbered(i int64) string {
	if i == 0 {
		return s.Group
	}
	return s.Group + strconv.FormatInt(i, 10)
}

func (s bufferStep) calls(yield func(bufferCall) bool) {
	for i := range s.n {
		c, ahead := s.bufferCall, uint64(s.versions.At(i, s.n))
		c.Group = s.numbered(s.groups.At(i, s.n))
		c.Version += ahead
		c.Digest += ahead * s.digestStride
		c.now = suite.Offset(s.now, int64(i)*s.tick)
		if !yield(c) {
			return
		}
	}
}

// end is the time of the last call.
func (s bufferStep) end() int64 { return suite.Offset(s.now, int64(s.n-1)*s.tick) }

func timeNeverDecreases(steps []bufferStep) bool {
	var now int64
	for _, s := range steps {
		if s.op == bufferOffer || s.op == bufferOverdue {
			if s.now < now {
				return false
			}
			now = s.end()
		}
	}
	return true
}

func (s bufferStep) String() string {
	last := uint64(s.n - 1)
	text := s.format(
		s.groups.Span(strconv.Quote(s.Group), strconv.Quote(s.numbered(int64(last)))),
		s.versions.Span(s.Version, s.Version+last),
		s.versions.Span(s.Digest, s.Digest+last*s.digestStride),
		suite.Rising.Span(s.now, s.end()),
	)
	if s.n > 1 {
		text = fmt.Sprintf("%d times %s", s.n, text)
	}
	if s.second {
		text = fmt.Sprintf("on a second instance, with %v: %s", secondBufferLimits, text)
	}
	return text
}

func (s bufferStep) simpler() []bufferStep {
	type step = bufferStep
	return slices.Concat(
		suite.Variants(s, suite.Smaller(s.n, 1), func(s *step, n int) { s.n = n }),
		suite.Variants(s, suite.Smaller(s.fail, 0), func(s *step, v uint64) { s.fail = v }),
		suite.Variants(s, suite.Smaller(s.versions, suite.Same), func(s *step, o suite.Order) { s.versions = o }),
		suite.Variants(s, suite.Smaller(s.groups, suite.Same), func(s *step, o suite.Order) { s.groups = o }),
		suite.Variants(s, suite.Smaller(s.Version, 1), func(s *step, v uint64) { s.Version = v }),
		suite.Variants(s, suite.Smaller(s.Digest, 0), func(s *step, d uint64) { s.Digest = d }),
		suite.Variants(s, suite.Smaller(s.digestStride, 0), func(s *step, d uint64) { s.digestStride = d }),
		suite.Variants(s, suite.Smaller(s.now, 0), func(s *step, now int64) { s.now = now }),
		suite.Variants(s, suite.Smaller(s.tick, 0), func(s *step, tick int64) { s.tick = tick }),
	)
}
