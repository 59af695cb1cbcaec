package props

import (
	"errors"
	"fmt"
	"testing"

	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
)

func TestOrderingBuffer(t *testing.T) {
	t.Parallel()
	OrderingBuffer(t, targets.NewOrderingBuffer)
}

func TestFlawedOrderingBuffers(t *testing.T) {
	t.Parallel()
	for _, target := range flawed.OrderingBuffers() {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			mustCatchStructure(t, bufferSuite(target.Build), false)
		})
	}
}

// oddBuffer takes every liberty that the contract leaves.
type oddBuffer struct{ targets.OrderingBuffer }

func (b oddBuffer) Offer(e targets.Event, now int64, apply func(targets.Event) error) (targets.Outcome, error) {
	applied := false
	outcome, err := b.OrderingBuffer.Offer(e, now, func(ready targets.Event) error {
		if err := apply(ready); err != nil {
			return fmt.Errorf("version %d: %w", ready.Version, err)
		}
		applied = applied || ready == e
		return nil
	})
	switch {
	case applied:
		return targets.Applied, err
	case outcome == targets.Conflict, outcome == targets.Stale, outcome == targets.Full:
		return outcome, errors.New(outcome.String())
	}
	return outcome, err
}

func (b oddBuffer) Overdue(now int64) []targets.Gap {
	return append([]targets.Gap{}, b.OrderingBuffer.Overdue(now)...)
}

func TestOddOrderingBufferPasses(t *testing.T) {
	s := bufferSuite(func(l targets.Limits) targets.OrderingBuffer { return oddBuffer{targets.NewOrderingBuffer(l)} })
	if f := s.Find(suite.Options{Seed: 1, Cases: 500}).Failure; f != nil {
		t.Errorf("false alarm:\n%v", f)
	}
}

func TestOrderingBufferSuiteReachesAllItCounts(t *testing.T) {
	mustCoverAll(t, bufferSuite(targets.NewOrderingBuffer))
}
