// Package scenario reads scenario and target files into plain data. A scenario
// says what happens; a target says to whom.
package scenario

import (
	"time"

	"github.com/checkback/checkback/internal/faults"
)

// Scenario is a validated scenario file, with its defaults filled in.
type Scenario struct {
	Name        string // a built-in name, or the path as given
	Description string
	Rate        float64 // operations per second
	Duration    time.Duration
	Instances   int // of the first service; 0 leaves it to the target
	Broker      Broker
	Plans       []PlanShare
	Interleave  Interleave
	Outages     []Outage // by start time
	// Revive puts discarded halves back once all outages have ended.
	Revive bool
	// Needs is a kind of message that the target must have, or empty.
	Needs Kind
	// HotShare of the operations all name one message group as {group}.
	HotShare float64
	Burst    Burst
	// Thresholds are limits that a run must keep, as the history's header spells them.
	Thresholds []string
}

// Burst is timer messages of the harness's own that all fall due at one instant,
// counted from the start of the load. The zero value is none.
type Burst struct {
	Timers int
	At     time.Duration
}

// Broker holds the broker's transaction timers and any further settings.
type Broker struct {
	TransactionTimeout time.Duration
	CheckInterval      time.Duration
	OpBatchInterval    time.Duration
	CheckMax           int
	Extra              map[string]string
}

// PlanShare gives a fault plan to a share of the operations.
type PlanShare struct {
	Plan  faults.Plan
	Share float64
}

// Interleave asks for every applicable plan of up to MaxFaults faults, on Each
// operations apiece. The zero value asks for none.
type Interleave struct {
	MaxFaults, Each int
}

// Outage is one outage, timed from the start of the load. It may outlast the load.
type Outage struct {
	Name    faults.Outage
	At, For time.Duration
}
