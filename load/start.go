package load

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/load/internal/driver"
	"github.com/checkback/checkback/load/internal/inject"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/internal/observer"
	"github.com/checkback/checkback/load/scenario"
)

const (
	// longestHold, in times the usual wait for a check-back, leaves room for a
	// dropped check-back and a slow round.
	longestHold = 4
	// unmeasuredLead is allowed for the clock of an existing broker, as reading it takes a topic.
	unmeasuredLead = time.Second
)

// start brings up the ground truth first, then the taps, then the service.
func (r *Run) start(ctx context.Context) error {
	r.ledger.Record(r.identity())
	for _, step := range []func(context.Context) error{r.startBroker, r.startDatabase, r.startInjector, r.startServices} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) startBroker(ctx context.Context) (err error) {
	if r.cluster, err = r.stack.connect(ctx); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.cluster.Close)
	if r.stack.Use != Existing {
		if err := r.prepareBroker(ctx); err != nil {
			return err
		}
	}
	settings, err := r.cluster.Brokers[0].Settings(ctx)
	if err != nil {
		return fmt.Errorf("read the broker's settings: %w", err)
	}
	if r.ledger.Levels, err = remoting.ParseLevels(cmp.Or(settings["messageDelayLevel"], remoting.DefaultLevels)); err != nil {
		return err
	}
	r.ledger.NoTimers = settings["timerWheelEnable"] == ""
	if r.stack.Use == Existing {
		if r.Scenario, err = r.Scenario.On(settings); err != nil {
			return err
		}
	}
	if r.observer, err = observer.Start(ctx, r.cluster, r.ledger); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.observer.Close)
	return nil
}

// prepareBroker also creates retry topics, because a consumer that finds none
// when it starts does not look again for half a minute.
func (r *Run) prepareBroker(ctx context.Context) error {
	for _, m := range r.ledger.Messages {
		topics := []string{m.Topic}
		for _, c := range m.Consumers {
			topics = append(topics, remoting.RetryPrefix+c.Group)
		}
		for _, topic := range topics {
			if err := ensureTopic(ctx, r.cluster, topic); err != nil {
				return err
			}
		}
	}
	if r.stack.Use != Kept {
		return nil // a fresh broker was started with these settings
	}
	for key, value := range r.Scenario.Broker.Settings() {
		if err := r.cluster.Configure(ctx, key, value); err != nil {
			return fmt.Errorf("set the broker's %s: %w", key, err)
		}
	}
	return nil
}

func (r *Run) startDatabase(ctx context.Context) (err error) {
	if r.database, err = openDatabase(ctx, r.stack); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.database.close)
	if _, err := r.database.writers(ctx); err != nil {
		return fmt.Errorf("list MySQL's open transactions, which takes the PROCESS privilege: %w", err)
	}
	empty, err := r.database.empty(ctx)
	if err != nil {
		return err
	}
	for i, service := range r.Target.Services {
		if service.Schema == "" || !empty || r.stack.Use == Existing {
			continue
		}
		if _, err := r.database.primary.ExecContext(ctx, service.Schema); err != nil {
			return fmt.Errorf("%s: the schema of service %d: %w", r.Target.Name, i+1, err)
		}
	}
	return r.database.follow(ctx, r.ledger.Committed)
}

// startInjector decides which faults the run will have, and says so in the history.
func (r *Run) startInjector(ctx context.Context) (err error) {
	r.schedule = scenario.NewSchedule(r.Scenario, r.Target, r.Seed)
	var brokerLead time.Duration
	switch {
	case r.timed() && r.stack.Use == Existing:
		brokerLead = unmeasuredLead
	case r.timed():
		if brokerLead, err = r.observer.ClockLead(ctx); err != nil {
			return fmt.Errorf("read the broker's clock: %w", err)
		}
	}
	r.ledger.Record(r.Shard.header(r.header(max(r.database.clock.error, brokerLead))))
	r.recordInapplicable()

	config := inject.Config{
		Ledger: r.ledger, LongestAim: r.settleLimit(),
		MaxHeld: r.schedule.MaxHeld(), LongestHold: longestHold * r.Scenario.Broker.Chance(), Round: r.Scenario.Broker.Round(),
		Redeliver: func(group string, stored ledger.Copy) error { return r.observer.Redeliver(ctx, group, stored) },
	}
	if r.Target.Captures() {
		var dealt atomic.Int64
		config.Deal = func() faults.Plan {
			if !r.loading.Load() {
				return 0
			}
			return r.schedule.Plan(int(dealt.Add(1) - 1))
		}
	}
	r.injector = inject.New(config)
	return r.schedule.Check()
}

func (r *Run) startServices(ctx context.Context) (err error) {
	if r.mqTap, err = r.stack.tapRocketMQ(r.cluster, r.injector); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.mqTap.Close)
	if r.sqlTap, err = r.tapMySQL(r.stack.MySQL, r.stack.Ports.MySQL); err != nil {
		return err
	}
	values := r.stack.placeholders(r.mqTap.Addr(), r.sqlTap.Addr())
	values["checkback"] = r.Checkback
	if r.stack.Replica != nil {
		replicaTap, err := r.tapMySQL(*r.stack.Replica, 0)
		if err != nil {
			return err
		}
		values["replica"] = replicaTap.Addr()
	}

	r.services = &services{config: r.Config, stack: r.stack, secrets: r.secrets, exited: r.abort, placeholders: values}
	r.cleanups = append(r.cleanups, r.services.close)
	if err := r.services.prepare(); err != nil {
		return err
	}
	steps := slices.Clone(r.Target.Steps)
	for i := range steps {
		steps[i].Secrets = r.secrets // a reply may quote the database's address
	}
	r.driver = driver.New(steps, r.services.bases(), r.Seed)
	r.cleanups = append(r.cleanups, r.driver.Close)
	r.waitingFor("the service")
	if err := r.services.start(ctx); err != nil {
		return err
	}
	return r.observer.Refresh(ctx)
}

func (r *Run) tapMySQL(server MySQL, port int) (*sqltap.Tap, error) {
	tap, err := sqltap.Listen(sqltap.Config{
		Port: port, Upstream: server.Addr, FindIDs: r.ledger.FindIDs, Tables: r.injector.Tables(), Decide: r.injector.Step,
	})
	if err == nil {
		r.cleanups = append(r.cleanups, tap.Close)
	}
	return tap, err
}
