package suite

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// Case is Play's line to the engine, for one plan.
type Case struct {
	steps    atomic.Int64 // how many were begun
	progress atomic.Int64
	covered  map[string]bool
	logging  bool

	mu  sync.Mutex // a Play that was given up as hung may wake
	log []string
}

func newCase(logging bool) *Case {
	return &Case{covered: map[string]bool{}, logging: logging}
}

// Step says that the step with index i begins, so that a failure does not need
// the later ones. A Play that does not take its steps in order never calls it.
func (c *Case) Step(i int) {
	c.steps.Store(int64(i) + 1)
	c.Progress()
}

// Progress tells the watchdog that the target has returned from a call.
func (c *Case) Progress() { c.progress.Add(1) }

// Cover records that this case reached a situation worth counting.
func (c *Case) Cover(label string) { c.covered[label] = true }

// CoverIf is Cover if reached is true.
func (c *Case) CoverIf(reached bool, label string) {
	if reached {
		c.Cover(label)
	}
}

// Logging reports whether Logf keeps its lines: only in the last play of a
// shrunk plan.
func (c *Case) Logging() bool { return c.logging }

// Logf adds a line to the story, below the steps.
func (c *Case) Logf(format string, args ...any) {
	if c.logging {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.log = append(c.log, fmt.Sprintf(format, args...))
	}
}

// failure keeps the steps of plan that c had begun.
func failure[C, S any](plan Plan[C, S], c *Case, v *Violation) *Failure[C, S] {
	if n := c.steps.Load(); n > 0 {
		plan.Steps = plan.Steps[:n]
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return &Failure[C, S]{*v, plan, slices.Clone(c.log)}
}
