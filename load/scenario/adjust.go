package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles"
)

// Overrides are the command's flags. A zero field changes nothing.
type Overrides struct {
	Rate float64
	// Duration moves the outages' starts in proportion.
	Duration time.Duration
	// Plan, such as "hold-commit+drop-end" or "none", runs alone: with no other
	// plan, and with no outage unless KeepOutages is set.
	Plan        string
	KeepOutages bool
	// Timers is "fast" or "production".
	Timers string
	// Thresholds are added to the scenario's.
	Thresholds []string
}

// A plan that runs alone gets this share, or this many operations if that is more.
const (
	aloneShare      = 0.05
	aloneOperations = 20
)

// Adjust applies the overrides and checks the result. An error changes nothing.
func (sc *Scenario) Adjust(o Overrides) error {
	next := *sc
	if err := next.adjust(o); err != nil {
		return fmt.Errorf("scenario %s with these flags: %w", sc.Name, err)
	}
	*sc = next
	return nil
}

func (sc *Scenario) adjust(o Overrides) error {
	before := sc.Duration
	for _, threshold := range o.Thresholds {
		if err := oracles.CheckThreshold(threshold); err != nil {
			return err
		}
	}
	sc.Thresholds = slices.Concat(sc.Thresholds, o.Thresholds)
	if o.Rate != 0 {
		sc.Rate = o.Rate
	}
	if o.Duration != 0 {
		sc.Duration = o.Duration
	}
	if err := sc.checkLoad(); err != nil {
		return err
	}
	if sc.Duration != before {
		sc.Outages = rescale(sc.Outages, before, sc.Duration)
	}
	if o.Timers != "" {
		broker, err := timers(o.Timers)
		if err != nil {
			return err
		}
		broker.Extra = sc.Broker.Extra
		sc.Broker = broker
	}
	if o.Plan != "" {
		plan, err := parsePlan(o.Plan)
		if err != nil {
			return err
		}
		sc.isolate(plan)
		if !o.KeepOutages {
			sc.Outages, sc.Burst = nil, Burst{}
		}
	}
	_, err := sc.checkOutages()
	return err
}

// rescale moves outages to a load of another length. They keep their own
// length, except that checks paused or a replica lagging to the end of the load
// still do so.
func rescale(outages []Outage, from, to time.Duration) []Outage {
	scaled := slices.Clone(outages)
	for i, o := range outages {
		at := min(to, time.Duration(float64(o.At)/float64(from)*float64(to)).Round(time.Millisecond))
		scaled[i].At = at
		if o.End() >= from && (o.Name == faults.PauseChecks || o.Name == faults.LagReplica) {
			scaled[i].For = to + (o.End() - from) - at
		}
	}
	return scaled
}

func (sc *Scenario) isolate(plan faults.Plan) {
	share := max(aloneShare, min(1, aloneOperations/float64(operations(sc.Rate, sc.Duration))))
	for _, p := range sc.Plans {
		if p.Plan == plan {
			share = max(share, p.Share)
		}
	}
	sc.Interleave, sc.Plans = Interleave{}, nil
	if plan != 0 {
		sc.Plans = []PlanShare{{Plan: plan, Share: share}}
	}
}
