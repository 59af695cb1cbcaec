package load

import (
	"context"
	"fmt"
	"time"

	"github.com/checkback/checkback/internal/mqtap"
	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/load/internal/driver"
	"github.com/checkback/checkback/load/internal/inject"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/internal/observer"
)

// longestHold, in times the usual wait for a check-back, leaves room for a
// dropped check-back and a slow round.
const longestHold = 4

// start brings up the ground truth first, then the taps, then the service.
// abort is called if the service later exits by itself.
func (r *Run) start(ctx context.Context, abort func(error)) (err error) {
	if r.database, err = openDatabase(ctx, r.stack); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.database.close)
	for i, service := range r.Target.Services {
		if err := r.database.apply(ctx, service.Schema); err != nil {
			return fmt.Errorf("%s: the schema of service %d: %w", r.Target.Name, i+1, err)
		}
	}

	r.injector = inject.New(inject.Config{
		Ledger: r.ledger, LongestAim: settleLimit * r.Target.Patience,
		MaxHeld: r.schedule.MaxHeld(), LongestHold: longestHold * r.Scenario.Broker.Chance(),
		Redeliver: func(group string, stored ledger.Copy) error { return r.observer.Redeliver(ctx, group, stored) },
	})
	if err := r.database.follow(ctx, r.ledger.Committed); err != nil {
		return err
	}
	if r.observer, err = observer.Start(ctx, r.stack.NameServer, r.ledger); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.observer.Close)
	var brokerLead time.Duration
	if r.timed() {
		if brokerLead, err = r.observer.ClockLead(ctx); err != nil {
			return fmt.Errorf("read the broker's clock: %w", err)
		}
	}
	r.ledger.Record(r.header(max(r.database.clock.error, brokerLead)))
	r.recordInapplicable()

	if r.mqTap, err = mqtap.Listen(r.stack.NameServer, r.injector); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.mqTap.Close)
	if r.sqlTap, err = r.tapMySQL(r.stack.MySQL); err != nil {
		return err
	}
	replicaTap := r.sqlTap
	if r.stack.Replica != nil {
		if replicaTap, err = r.tapMySQL(*r.stack.Replica); err != nil {
			return err
		}
	}

	r.services = &services{config: r.Config, secrets: r.secrets, exited: abort, placeholders: map[string]string{
		"checkback": r.Checkback, "namesrv": r.mqTap.Addr(), "mysql": r.sqlTap.Addr(), "replica": replicaTap.Addr(),
		"database": r.stack.MySQL.Database, "user": r.stack.MySQL.User, "password": r.stack.MySQL.Password,
	}}
	r.cleanups = append(r.cleanups, r.services.close)
	if err := r.services.prepare(); err != nil {
		return err
	}
	r.driver = driver.New(r.Target.Steps, r.services.bases(), r.Seed)
	r.cleanups = append(r.cleanups, r.driver.Close)
	r.waitingFor("the service")
	return r.services.start(ctx)
}

func (r *Run) tapMySQL(server MySQL) (*sqltap.Tap, error) {
	tap, err := sqltap.Listen(sqltap.Config{
		Upstream: server.Addr, FindIDs: r.ledger.IDs.Find, Tables: r.injector.Tables(), Decide: r.injector.Step,
	})
	if err == nil {
		r.cleanups = append(r.cleanups, tap.Close)
	}
	return tap, err
}
