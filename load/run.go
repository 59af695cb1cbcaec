package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/mqtap"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/load/internal/driver"
	"github.com/checkback/checkback/load/internal/inject"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/internal/observer"
	"github.com/checkback/checkback/load/scenario"
)

// Run is one run of a scenario.
type Run struct {
	Config
	stack    Stack
	schedule *scenario.Schedule
	secrets  []string

	ledger    *ledger.Ledger
	injector  *inject.Injector
	observer  *observer.Observer
	database  *database
	mqTap     *mqtap.Tap
	sqlTap    *sqltap.Tap
	services  *services
	driver    *driver.Driver
	cleanups  []func()
	accounted sync.Once

	mu      sync.Mutex
	phase   string
	note    string
	outages []string // that are on
}

// New prepares a run. Call Execute once, then Close.
func New(c Config, stack Stack) *Run {
	return &Run{
		Config: c, stack: stack,
		schedule: scenario.NewSchedule(c.Scenario, c.Target, c.Seed),
		secrets:  append(slices.Clone(c.Target.Secrets), stack.MySQL.Password),
		ledger:   newLedger(c, stack),
	}
}

func newLedger(c Config, stack Stack) *ledger.Ledger {
	messages := c.Target.Messages
	if c.timed() {
		messages = append(slices.Clone(messages), observer.OwnTimers)
	}
	levels, _ := c.delayLevels() // Check reports a mistake
	return ledger.New(ledger.Config{
		IDs: ledger.NewIDs(c.Seed), Messages: messages, State: c.Target.State,
		Levels: levels, NoTimers: !hasTimers(stack.Versions["rocketmq"]), Sink: c.Record,
	})
}

// Execute takes the run through its phases. Whatever ends it, the history is
// complete when it returns: one that was cut short says why, and cannot pass.
// If ctx ended the run, the error is its cause. The service is left running.
func (r *Run) Execute(ctx context.Context) error {
	defer r.ledger.Seal()
	ctx, abort := context.WithCancelCause(ctx)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	defer abort(nil)

	phases := []struct {
		name string
		run  func(context.Context) error
	}{
		{"start", func(ctx context.Context) error { return r.start(ctx, abort) }},
		{"warm up", r.warmUp},
		{"load", r.load},
		{"settle", r.settle},
	}
	reporting.Go(func() { r.report(ctx) })
	for _, phase := range phases {
		r.enter(phase.name)
		if err := phase.run(ctx); err != nil {
			if cause := context.Cause(ctx); cause != nil {
				err = cause
			}
			if masked := proc.Mask(err.Error(), r.secrets); masked != err.Error() {
				err = errors.New(masked)
			}
			r.ledger.Doubt(fmt.Sprintf("the run ended early, in the phase %q: %s", phase.name, firstLine(err.Error())))
			return err
		}
	}
	return nil
}

// Close stops the service, the taps and the readers.
func (r *Run) Close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	r.cleanups = nil
}

// load sends the scenario's operations while its outages come and go, and
// returns once all operations have ended and all outages have healed.
func (r *Run) load(ctx context.Context) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	start, recordHost := time.Now(), r.watchHost()
	var outages sync.WaitGroup
	for _, lane := range lanes(r.Scenario.Outages) {
		outages.Go(func() {
			if err := r.playOutages(ctx, start, lane); err != nil {
				abort(err)
			}
		})
	}
	if burst := r.Scenario.Burst; burst.Timers > 0 {
		outages.Go(func() {
			if err := r.observer.Burst(ctx, burst.Timers, start.Add(burst.At)); err != nil && ctx.Err() == nil {
				r.ledger.FellShort(err.Error())
			}
		})
	}
	stats := r.driver.Run(ctx, driver.Load{
		Start: start, Rate: r.Scenario.Rate, Count: r.schedule.Count(), Replied: r.ledger.Replied,
		Begin: func(i int, planned time.Time) driver.Operation {
			id, plan := r.ledger.IDs.Load(i), r.schedule.Plan(i)
			r.injector.Plan(id, plan)
			r.ledger.Invoke(id, planned, plan.String(), false)
			return r.operation(i, id, plan)
		},
	})
	if behind := stats.Behind(); behind != "" {
		r.ledger.FellShort(behind)
	}
	recordHost()
	r.enter("heal")
	outages.Wait()
	return context.Cause(ctx)
}

// operation describes the i-th operation to the driver.
func (r *Run) operation(i int, id string, plan faults.Plan) driver.Operation {
	op := driver.Operation{ID: id, Group: id}
	// The golden ratio spreads the hot operations evenly.
	if _, place := math.Modf(float64(i) * math.Phi); place < r.Scenario.HotShare {
		op.Group = "hot"
	}
	if op.LaterGroup = op.Group; plan.Has(faults.ChangeGroup) {
		op.LaterGroup = "moved-" + id
	}
	if plan.Has(faults.Races) {
		op.Aim = func() (time.Time, bool) { return r.injector.Aim(id) }
	}
	return op
}
