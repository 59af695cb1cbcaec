package load

import (
	"context"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/load/internal/trace"
)

const (
	// consumerWait covers a Java consumer's first rebalance.
	consumerWait = 25 * time.Second
	// longestDelay is how far ahead a message may be due and still be waited for.
	longestDelay = time.Minute
	// afterglow lets the last consumer finish, and send messages of its own.
	afterglow = 2 * time.Second
)

// Draft starts the service of a target that has no messages, sends one
// operation, and returns the sections of a target file that describe where its id
// went. Call it in place of Execute.
func (r *Run) Draft(ctx context.Context) (sections string, err error) {
	var id string
	err = r.through(ctx,
		phase{"start", r.start},
		phase{"request", func(ctx context.Context) (err error) {
			r.ledger.Trace(true)
			id, err = r.firstOperation(ctx)
			return err
		}},
		phase{"watch", func(ctx context.Context) error {
			if err := r.awaitConsumers(ctx, id); err != nil {
				return err
			}
			var err error
			r.ledger.Traced(func(t *trace.Trace) { sections, err = t.Draft(id, r.ledger.Levels) })
			return err
		}})
	return sections, err
}

func (r *Run) awaitConsumers(ctx context.Context, id string) error {
	r.waitingFor("its messages to be consumed")
	began := time.Now()
	for range 2 { // a consumer's own messages show only after the first round
		_, err := pause.Until(ctx, 100*time.Millisecond, longestDelay+consumerWait, func() (done bool) {
			r.ledger.Traced(func(t *trace.Trace) {
				due, awaited := t.Awaited(id, r.ledger.Levels)
				if due.Before(began) || due.Sub(began) > longestDelay {
					due = began
				}
				done = !awaited || time.Since(due) > consumerWait
			})
			return done
		})
		if err != nil {
			return err
		}
		if err := pause.For(ctx, afterglow); err != nil {
			return err
		}
	}
	return r.database.catchUp(ctx)
}
