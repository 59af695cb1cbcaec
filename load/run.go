package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/mqtap"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/load/internal/driver"
	"github.com/checkback/checkback/load/internal/inject"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/internal/observer"
	"github.com/checkback/checkback/load/internal/peers"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// Run is one run of a scenario.
type Run struct {
	Config
	stack    Stack
	schedule *scenario.Schedule
	secrets  []string

	abort     context.CancelCauseFunc // ends the run with an error
	loading   atomic.Bool             // the warm-up is over
	warmups   int                     // ids used
	cluster   *remoting.Cluster
	ledger    *ledger.Ledger
	injector  *inject.Injector
	observer  *observer.Observer
	database  *database
	mqTap     *mqtap.Tap
	sqlTap    *sqltap.Tap
	services  *services
	driver    *driver.Driver
	peers     *peers.Group // of a shard
	part      history.Shard
	cleanups  []func()
	accounted sync.Once

	mu      sync.Mutex
	phase   string
	note    string
	outages []string // that are on
}

// New prepares a run. Call Execute once, then Close.
func New(c Config, stack Stack) *Run {
	r := &Run{Config: c, stack: stack}
	for _, secret := range append(slices.Clone(c.Target.Secrets), stack.MySQL.Password, stack.SecretKey) {
		r.secrets = append(r.secrets, secret, url.QueryEscape(secret))
	}
	messages, keys := c.Target.Messages, fmt.Sprint(c.Seed)
	if c.timed() && stack.Use != Existing {
		messages = append(slices.Clone(messages), observer.OwnTimers)
	}
	if stack.Use != Fresh {
		keys += rand.Text() // an earlier run may have had this seed
	}
	r.ledger = ledger.New(ledger.Config{
		IDs: ledger.NewIDs(keys), Messages: messages, State: c.Target.State, Captured: c.Target.Captures(), Sink: c.Record,
		Sharded: c.Shard != nil,
	})
	return r
}

// Execute takes the run through its phases. Whatever ends it, the history is
// complete when it returns: one that was cut short says why, and cannot pass.
// If ctx ended the run, the error is its cause. The service is left running.
func (r *Run) Execute(ctx context.Context) error {
	if r.Shard != nil {
		return r.through(ctx, r.shardPhases()...)
	}
	return r.through(ctx, phase{"start", r.start}, phase{"warm up", r.warmUp}, phase{"load", r.load}, phase{"settle", r.settle})
}

type phase struct {
	name string
	run  func(context.Context) error
}

func (r *Run) through(ctx context.Context, phases ...phase) error {
	defer r.ledger.Seal()
	ctx, r.abort = context.WithCancelCause(ctx)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	defer r.abort(nil)

	reporting.Go(func() { r.report(ctx) })
	for _, phase := range phases {
		r.enter(phase.name)
		err := phase.run(ctx)
		if err == nil && r.ledger.NoTimers && r.ledger.UsedTimers() {
			err = errNoTimers("target " + r.Target.Name)
		}
		if err != nil {
			if cause := context.Cause(ctx); cause != nil {
				err = cause
			}
			_, blind := errors.AsType[blindError](err)
			blind = blind || (phase.name == "warm up" && r.injector.WasBlind())
			if masked := proc.Mask(err.Error(), r.secrets); masked != err.Error() {
				err = errors.New(masked)
			}
			r.ledger.Doubt(fmt.Sprintf("the run ended early, in the phase %q: %s", phase.name, firstLine(err.Error())))
			if blind {
				return nil
			}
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
	r.loading.Store(true)
	start, recordHost := time.Now(), r.watchHost()
	var outages sync.WaitGroup
	for _, lane := range r.lanes() {
		outages.Go(func() {
			if err := r.playOutages(ctx, start, lane); err != nil {
				r.abort(err)
			}
		})
	}
	if burst := r.Scenario.Burst; burst.Timers > 0 && r.stack.Use != Existing {
		outages.Go(func() {
			if err := r.observer.Burst(ctx, burst.Timers, start.Add(burst.At)); err != nil && ctx.Err() == nil {
				r.ledger.FellShort(err.Error())
			}
		})
	}
	stats := r.driver.Run(ctx, r.Shard.share(driver.Load{
		Start: start, Rate: r.Scenario.Rate, Count: r.schedule.Count(), Replied: r.ledger.Replied,
		Begin: func(i int, planned time.Time) driver.Operation {
			id, plan := r.ledger.IDs.Load(i), r.schedule.Plan(i)
			if r.Target.Captures() {
				plan = 0 // it is dealt when the service's own id appears
			}
			r.injector.Plan(id, plan)
			r.ledger.Invoke(id, planned, plan.String(), false)
			return r.operation(i, id, plan)
		},
	}))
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
	op := driver.Operation{ID: id, Group: id, Aim: r.injector.Aim, Named: r.ledger.Named}
	// The golden ratio spreads the hot operations evenly.
	if _, place := math.Modf(float64(i) * math.Phi); place < r.Scenario.HotShare {
		op.Group = "hot"
	}
	if op.LaterGroup = op.Group; plan.Has(faults.ChangeGroup) {
		op.LaterGroup = "moved-" + id
	}
	return op
}
