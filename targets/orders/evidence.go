package orders

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/txlog"
)

// evidence is all that a flawed check-back may consult. Its ids are txlog's
// keys, which end in the order number.
type evidence struct {
	*txlog.Log
	primary, replica *sql.DB
	remembers        bool
	outcomes         sync.Map // key → targets.Decision
}

var _ targets.Evidence = (*evidence)(nil)

// consult answers check-backs by policy, one at a time. In a batch, a query that
// fails for one order would make a flawed policy lose others too.
func (e *evidence) consult(policy targets.Policy) func(context.Context, *primitive.MessageExt) targets.Decision {
	var turn sync.Mutex
	return func(ctx context.Context, half *primitive.MessageExt) targets.Decision {
		turn.Lock()
		defer turn.Unlock()
		n, _ := strconv.Atoi(half.GetProperty("TRANSACTION_CHECK_TIMES")) // some brokers leave it out of the first
		return policy(ctx, e, targets.Check{
			ID:  half.GetProperty(txlog.KeyProperty),
			N:   max(n, 1),
			Age: time.Since(time.UnixMilli(half.BornTimestamp)),
		})
	}
}

func (e *evidence) Run(ctx context.Context, key string, work txlog.Work) (targets.Decision, error) {
	if !e.remembers {
		return e.Log.Run(ctx, key, work)
	}
	e.outcomes.Store(key, targets.Unknown)
	decision, err := e.Log.Run(ctx, key, work)
	e.outcomes.Store(key, decision)
	return decision, err
}

func (e *evidence) Remembered(key string) (targets.Decision, bool) {
	outcome, ok := e.outcomes.Load(key)
	decision, _ := outcome.(targets.Decision)
	return decision, ok
}

func (e *evidence) ReadReplica(ctx context.Context, key string) (targets.Record, error) {
	return scanRecord(e.replica.QueryRowContext(ctx, "SELECT state = 'committed' FROM "+logTable+" WHERE id = ?", key))
}

func (e *evidence) OrderExists(ctx context.Context, key string) (exists bool, err error) {
	err = e.primary.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM orders WHERE order_no = ?)", txlog.BusinessKey(key)).Scan(&exists)
	return exists, err
}

// scanRecord reads the reply to a query that says whether the row holding a
// key is that of a commit.
func scanRecord(row *sql.Row) (targets.Record, error) {
	var committed bool
	switch err := row.Scan(&committed); {
	case errors.Is(err, sql.ErrNoRows):
		return targets.NoRecord, nil
	case err != nil:
		return targets.NoRecord, err
	case committed:
		return targets.Committed, nil
	default:
		return targets.Fenced, nil
	}
}
