package shop_test

import (
	"context"
	"testing"

	"github.com/checkback/checkback/props"
	"github.com/checkback/checkback/targets"

	"example.com/shop"
)

func TestTimers(t *testing.T) {
	props.Scheduler(t, func() targets.Scheduler { return shop.Timers{} })
}

// A policy can be tried before any listener is written for it. This one fences
// at once, without reading first. Put e.Read in place of e.Fence, and answer
// NoRecord with Rollback, to see a shrunk failure.
func TestCheckBackPolicy(t *testing.T) {
	props.Policy(t, func(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
		switch record, err := e.Fence(ctx, c.ID); {
		case err != nil, record == targets.NoRecord:
			return targets.Unknown
		case record == targets.Committed:
			return targets.Commit
		default:
			return targets.Rollback
		}
	})
}
