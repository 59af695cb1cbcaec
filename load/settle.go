package load

import (
	"context"
	"fmt"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/load/internal/ledger"
)

const (
	surveyEvery      = 500 * time.Millisecond
	leastSettleLimit = 5 * time.Minute
)

// survey is one look at everything that could still change the verdict.
type survey struct {
	// underWay names something that is sure to go on, or is empty.
	underWay string
	// writers are the open transactions, listed before the binlog was read to its end.
	writers map[string]bool
	open    ledger.Open
}

func (r *Run) patience() time.Duration {
	return max(r.Target.Patience, r.Scenario.Broker.TransactionTimeout+4*r.Scenario.Broker.Round())
}

// settleLimit ends a run that will not come to rest.
func (r *Run) settleLimit() time.Duration { return max(5*r.patience(), leastSettleLimit) }

// settle waits until all evidence is in. That takes two surveys in a row with
// nothing under way, no transaction open in both, and no progress in between.
// If messages are open even so, only the service can move them, and it gets the
// target's patience to do that, counted from the last progress of any.
func (r *Run) settle(ctx context.Context) error {
	patience, limit := r.patience(), r.settleLimit()
	began := time.Now()
	quietSince := began
	last := survey{underWay: "a first survey"}
	for {
		now, err := r.survey(ctx)
		if err != nil {
			return fmt.Errorf("gather the evidence: %w", err)
		}
		if now.open.Progress != last.open.Progress || now.open.Timers > 0 {
			quietSince = time.Now()
		}
		waiting := now.waitingAfter(last, time.Since(quietSince) >= patience)
		if waiting == "" {
			r.account()
			if r.ledger.Settle(now.open) {
				return nil
			}
			waiting = "the last events"
		}
		if wait := now.open.LastDue.Sub(began); wait > limit {
			r.account()
			r.ledger.Doubt(fmt.Sprintf("timers fall due in %s, and a run waits %s at most; shorten the service's delay for the test", wait.Round(time.Second), limit))
			return nil
		}
		if time.Since(began) > limit {
			r.account()
			r.ledger.Doubt(fmt.Sprintf("after %s the run was still waiting for %s", time.Since(began).Round(time.Second), waiting))
			return nil
		}
		r.waitingFor(waiting)
		last = now
		if err := pause.For(ctx, surveyEvery); err != nil {
			return err
		}
	}
}

// waitingAfter names what keeps the run from being settled, or is empty.
func (s survey) waitingAfter(last survey, outOfPatience bool) string {
	for writer := range s.writers {
		if last.writers[writer] {
			return "an open transaction"
		}
	}
	switch {
	case s.underWay != "":
		return s.underWay
	case s.open.Any() && (!outOfPatience || s.open.Unscanned > 0):
		return s.open.String()
	case last.underWay != "" || last.open.Progress != s.open.Progress:
		return "the last events"
	default:
		return ""
	}
}

// survey reads causes before their effects: the scan before the queues, the
// queues before the consumers, and all of them before the binlog.
func (r *Run) survey(ctx context.Context) (s survey, err error) {
	busy := r.injector.Busy()
	if err = r.observer.Refresh(ctx); err != nil {
		return s, err
	}
	scanned, err := r.observer.Scanned(ctx)
	if err != nil {
		return s, err
	}
	if err = r.observer.CatchUp(ctx); err != nil {
		return s, err
	}
	if r.Scenario.Revive {
		revived, err := r.observer.Revive(ctx)
		if err != nil {
			return s, err
		}
		busy += revived
	}
	if s.underWay, err = r.observer.Unconsumed(ctx); err != nil {
		return s, err
	}
	if s.writers, err = r.database.writers(ctx); err != nil {
		return s, err
	}
	if err = r.database.catchUp(ctx); err != nil {
		return s, err
	}
	if busy += r.injector.Busy(); busy > 0 {
		s.underWay = "faults to play out"
	}
	s.open = r.ledger.Open(scanned)
	return s, nil
}

// account records what the taps know to be missing from the run.
func (r *Run) account() {
	r.accounted.Do(func() {
		r.injector.Account()
		if n := r.sqlTap.Opaque(); n > 0 {
			r.ledger.FellShort(fmt.Sprintf("the MySQL tap could not read %d connections; let the service connect without TLS or compression", n))
		}
	})
}
