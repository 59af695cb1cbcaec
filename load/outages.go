package load

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// obstacle says why this run cannot have an outage, or is empty.
func (r *Run) obstacle(outage faults.Outage) string {
	possible := true
	switch outage {
	case faults.KillService, faults.PauseService, faults.AddInstance:
		if r.Target.Attached() {
			return "checkback did not start the service"
		}
	case faults.KillBroker:
		possible = r.stack.KillBroker.Begin != nil
	case faults.PauseBroker:
		possible = r.stack.PauseBroker.Begin != nil
	case faults.KillMySQL:
		possible = r.stack.KillMySQL.Begin != nil
	case faults.PauseChecks:
		possible = r.stack.Use == Fresh
	case faults.LagReplica:
		possible = r.stack.Replica != nil
	}
	if !possible {
		return "it takes a stack that is started for the run"
	}
	return ""
}

// lanes groups the possible outages by the component that they act on. Those of
// one lane run in turn, so that a restart that takes long delays the next outage
// of that component rather than colliding with it.
func (r *Run) lanes() [][]scenario.Outage {
	byComponent := map[string][]scenario.Outage{}
	for _, o := range r.Scenario.Outages {
		if r.obstacle(o.Name) == "" {
			byComponent[o.Component()] = append(byComponent[o.Component()], o)
		}
	}
	return slices.Collect(maps.Values(byComponent))
}

func (r *Run) playOutages(ctx context.Context, start time.Time, lane []scenario.Outage) error {
	for _, o := range lane {
		if err := pause.For(ctx, time.Until(start.Add(o.At))); err != nil {
			return err
		}
		r.mark(o.Name, true)
		if err := r.disrupt(ctx, o.Name, true); err != nil {
			return fmt.Errorf("begin %s: %w", o.Name, err)
		}
		if err := pause.For(ctx, o.For); err != nil {
			return err
		}
		if err := r.disrupt(ctx, o.Name, false); err != nil {
			return fmt.Errorf("end %s: %w", o.Name, err)
		}
		r.mark(o.Name, false)
	}
	return nil
}

func (r *Run) mark(outage faults.Outage, on bool) {
	name := string(outage)
	r.ledger.Record(history.Event{Kind: history.Fault, Name: name, On: on})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outages = slices.DeleteFunc(r.outages, func(other string) bool { return other == name })
	if on {
		r.outages = append(r.outages, name)
	}
}

func (r *Run) disrupt(ctx context.Context, outage faults.Outage, on bool) error {
	switch outage {
	case faults.KillService:
		if !on {
			return r.services.start(ctx)
		}
		r.services.kill()
	case faults.AddInstance:
		if on {
			err := r.services.add(ctx)
			r.driver.SetBases(r.services.bases())
			return err
		}
	case faults.PauseService:
		return r.services.pause(on)
	case faults.CutBroker:
		r.mqTap.Refuse(on)
	case faults.PartitionBroker:
		r.mqTap.Stall(on)
	case faults.PauseChecks:
		// The broker checks no half that is younger than its timeout.
		timeout := r.Scenario.Broker.TransactionTimeout
		if on {
			timeout = 24 * time.Hour
		}
		return r.cluster.Configure(ctx, "transactionTimeOut", strconv.FormatInt(timeout.Milliseconds(), 10))
	case faults.RefuseMySQL:
		r.sqlTap.Refuse(on)
	case faults.StallMySQL:
		r.sqlTap.Stall(on)
	case faults.LagReplica:
		return r.database.lagReplica(ctx, on)
	case faults.KillBroker:
		return r.stack.KillBroker.set(ctx, on)
	case faults.PauseBroker:
		return r.stack.PauseBroker.set(ctx, on)
	case faults.KillMySQL:
		return r.stack.KillMySQL.set(ctx, on)
	}
	return nil
}
