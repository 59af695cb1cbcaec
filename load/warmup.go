package load

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/load/internal/driver"
	"github.com/checkback/checkback/load/internal/ledger"
)

const (
	warmUpPoll = 20 * time.Millisecond
	// A service that has just opened its port may refuse its first requests.
	firstTries, firstTryPause = 15 * time.Second, 500 * time.Millisecond
	// misplacedAfter is how long a step may stay missing although its id has
	// appeared in another place of the same sort.
	misplacedAfter = 10 * time.Second
	branchAfter    = 2 * time.Second
	// slowestConsumer covers a client's first heartbeat and rebalance.
	slowestConsumer = 45 * time.Second
	warmUpLoad      = 3 * time.Second
)

// warmUp proves the target file on one operation, waits until the broker can
// check back, and then warms the broker, because a cold one that falls behind
// makes duplicates by itself. No fault fires meanwhile.
func (r *Run) warmUp(ctx context.Context) error {
	if err := r.trace(ctx); err != nil {
		return err
	}
	// A producer that never registers is a finding, not a mistake in the set-up.
	r.waitingFor("the producer's first heartbeat")
	if _, err := pause.Until(ctx, warmUpPoll, max(r.Target.Patience, slowestConsumer), func() bool { return r.observer.Unregistered() == "" }); err != nil {
		return err
	}

	r.waitingFor("the broker to get warm")
	r.driver.Run(ctx, r.Shard.share(driver.Load{
		Start: time.Now(), Rate: r.Scenario.Rate, Replied: r.ledger.Replied,
		Count: min(int(r.Scenario.Rate*warmUpLoad.Seconds()), r.schedule.Count()),
		Begin: func(_ int, planned time.Time) driver.Operation {
			id := r.nextWarmup(planned)
			return driver.Operation{ID: id, Group: id, FirstOnly: true, Named: r.ledger.Named}
		},
	}))
	_, err := pause.Until(ctx, 5*warmUpPoll, r.Target.Patience, func() bool {
		open := r.ledger.Open(nil)
		return open.Unsent+open.Unapplied+r.ledger.Counts().Undecided == 0
	})
	return err
}

// operate performs one warm-up operation with the later steps that takes picks.
func (r *Run) operate(ctx context.Context, takes func(step int) bool) (string, error) {
	key := r.nextWarmup(time.Now())
	id, err := r.driver.Do(ctx, driver.Operation{ID: key, Group: key, LaterGroup: key, Named: r.ledger.Named}, takes)
	r.ledger.Replied(id, 0, err)
	return id, err
}

func (r *Run) nextWarmup(planned time.Time) string {
	key := r.ledger.IDs.Warmup(r.Shard.nth(r.warmups))
	r.warmups++
	r.ledger.Invoke(key, planned, "", true)
	return key
}

// firstOperation tries the steps that every operation takes until they succeed.
func (r *Run) firstOperation(ctx context.Context) (string, error) {
	r.waitingFor("a first request to succeed")
	for began := time.Now(); ; {
		id, refusal := r.operate(ctx, func(step int) bool { return r.Target.Steps[step].Share == 1 })
		if refusal == nil {
			return id, nil
		}
		if time.Since(began) > firstTries {
			return "", fmt.Errorf("%s: no request succeeded; the last gave: %w", r.Target.Name, refusal)
		}
		if err := pause.For(ctx, firstTryPause); err != nil {
			return "", err
		}
	}
}

// trace follows an operation through every step that the target file declares.
// If a message stays away, it may belong to a branch: each step that only a
// share of operations take then gets an operation of its own.
func (r *Run) trace(ctx context.Context) error {
	r.ledger.Trace(true)
	defer r.ledger.Trace(false)
	id, err := r.firstOperation(ctx)
	if err != nil {
		return err
	}
	r.waitingFor("a first message to make the round trip")
	ids := []string{id}
	var missing *ledger.Shortfall
	await := func(limit time.Duration) error {
		began := time.Now()
		_, err := pause.Until(ctx, warmUpPoll, limit, func() bool {
			missing = r.ledger.Shortfall(ids, len(r.Target.Messages))
			return missing == nil || (missing.Elsewhere && time.Since(began) > misplacedAfter)
		})
		return err
	}
	if err := await(branchAfter); err != nil {
		return err
	}
	for branch, step := range r.Target.Steps {
		if missing == nil || step.Share == 1 {
			continue
		}
		// A branch may build on the steps before it, or exclude them.
		for _, cumulative := range slices.Compact([]bool{false, branch > 1}) {
			id, err := r.operate(ctx, func(s int) bool { return s == branch || r.Target.Steps[s].Share == 1 || (cumulative && s < branch) })
			if err == nil {
				ids = append(ids, id)
			}
		}
	}
	if err := await(max(r.Target.Patience, slowestConsumer)); err != nil || missing == nil {
		return err
	}
	if missing.Bypass {
		return blindError(missing.Text)
	}
	return fmt.Errorf("%s does not fit the service: the request for %s succeeded, but %s", r.Target.Name, id, missing.Text)
}

// blindError ends a run whose service the taps cannot see. That is no mistake
// in the input, so the run is inconclusive.
type blindError string

func (e blindError) Error() string { return string(e) }
