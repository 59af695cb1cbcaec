package load

import (
	"context"
	"fmt"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/load/internal/driver"
	"github.com/checkback/checkback/load/internal/ledger"
)

const (
	warmUpPoll = 20 * time.Millisecond
	// A service that has just opened its port may refuse its first requests.
	firstTries, firstTryPause = 20, 500 * time.Millisecond
	// misplacedAfter is how long a step may stay missing although its id has
	// appeared in another place of the same sort.
	misplacedAfter = 10 * time.Second
	warmUpLoad     = 3 * time.Second
)

// warmUp proves the target file on one operation, waits until the broker can
// check back, and then warms the broker, because a cold one that falls behind
// makes duplicates by itself. No fault fires meanwhile.
func (r *Run) warmUp(ctx context.Context) error {
	used, err := r.trace(ctx)
	if err != nil {
		return err
	}
	// A producer that never registers is a finding, not a mistake in the set-up.
	r.waitingFor("the producer's first heartbeat")
	if _, err := pause.Until(ctx, warmUpPoll, r.Target.Patience, func() bool { return r.observer.Unregistered() == "" }); err != nil {
		return err
	}

	r.waitingFor("the broker to get warm")
	r.driver.Run(ctx, driver.Load{
		Start: time.Now(), Rate: r.Scenario.Rate, Replied: r.ledger.Replied,
		Count: min(int(r.Scenario.Rate*warmUpLoad.Seconds()), r.schedule.Count()),
		Begin: func(i int, planned time.Time) driver.Operation {
			id := r.ledger.IDs.Warmup(used + i)
			r.ledger.Invoke(id, planned, "", true)
			return driver.Operation{ID: id, Group: id, FirstOnly: true, Named: r.ledger.Named}
		},
	})
	_, err = pause.Until(ctx, 5*warmUpPoll, r.Target.Patience, func() bool {
		open := r.ledger.Open(nil)
		return open.Unsent+open.Unapplied+r.ledger.Counts().Undecided == 0
	})
	return err
}

// firstOperation tries until an operation succeeds, and returns its id and how
// many warm-up ids it used.
func (r *Run) firstOperation(ctx context.Context) (id string, used int, err error) {
	r.waitingFor("a first request to succeed")
	for {
		key, began := r.ledger.IDs.Warmup(used), time.Now()
		r.ledger.Invoke(key, began, "", true)
		id, refusal := r.driver.Do(ctx, driver.Operation{ID: key, Group: key, LaterGroup: key, Named: r.ledger.Named})
		r.ledger.Replied(id, 0, refusal)
		if used++; refusal == nil {
			return id, used, nil
		}
		if used == firstTries || time.Since(began) > firstTries*firstTryPause {
			return "", used, fmt.Errorf("%s: no request succeeded; the last gave: %w", r.Target.Name, refusal)
		}
		if err := pause.For(ctx, firstTryPause); err != nil {
			return "", used, err
		}
	}
}

// trace follows one operation through every step that the target file
// declares. It returns how many warm-up ids it used.
func (r *Run) trace(ctx context.Context) (used int, err error) {
	r.ledger.Trace(true)
	defer r.ledger.Trace(false)
	id, used, err := r.firstOperation(ctx)
	if err != nil {
		return used, err
	}
	r.waitingFor("a first message to make the round trip")
	var missing *ledger.Shortfall
	began := time.Now()
	_, err = pause.Until(ctx, warmUpPoll, r.Target.Patience, func() bool {
		missing = r.ledger.Shortfall(id, len(r.Target.Messages))
		return missing == nil || (missing.Elsewhere && time.Since(began) > misplacedAfter)
	})
	if err == nil && missing != nil {
		err = fmt.Errorf("%s does not fit the service: the request for %s succeeded, but %s", r.Target.Name, id, missing.Text)
	}
	return used, err
}
