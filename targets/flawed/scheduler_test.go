package flawed

import (
	"testing"

	"github.com/checkback/checkback/props"
)

// If the base were wrong, every flaw would be caught for the wrong reason.
func TestSchedulerWithoutAFlawPasses(t *testing.T) {
	props.Scheduler(t, buildScheduler(""))
}
