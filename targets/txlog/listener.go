package txlog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets"
)

// unknown is the client's third state, whose name differs between its versions.
const unknown = primitive.RollbackMessageState + 1

const defaultTimeout = 2 * time.Second

// Store is where a Listener runs transactions and finds their records. [Log] is one.
type Store interface {
	targets.Log
	// Run takes key and does work in one transaction, as [Transact] does.
	Run(ctx context.Context, key string, work Work) (targets.Decision, error)
}

// Sender sends halves. [Producer] is one, and so is the client's own
// transaction producer.
type Sender interface {
	SendMessageInTransaction(ctx context.Context, msg *primitive.Message) (*primitive.TransactionSendResult, error)
}

// Listener is a primitive.TransactionListener backed by a Store. It is safe for
// concurrent use. Set its fields before the first.
type Listener struct {
	Store Store
	// Timeout is how long a check-back may take before it is answered unknown.
	// Zero means two seconds.
	Timeout time.Duration
	// Decide, if set, answers check-backs in place of targets.Decide on Store:
	// for instance, for halves that were sent before the log existed.
	Decide func(ctx context.Context, half *primitive.MessageExt) targets.Decision

	sending sync.Map // key → func() targets.Decision
}

var _ primitive.TransactionListener = (*Listener)(nil)

// Send sends msg through a sender that has l as its listener, and runs work in
// a transaction. The message becomes visible if and only if that commits.
//
// A nil error means that it committed. An error that is [ErrInDoubt] means that
// it may have, and any other that it did not. ctx governs the transaction; the
// half is sent within the client's own time limits.
func (l *Listener) Send(ctx context.Context, sender Sender, msg *primitive.Message, work Work) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var (
		key     = Stamp(msg)
		ran     bool
		outcome error
	)
	l.sending.Store(key, func() (decision targets.Decision) {
		defer func() {
			if cause := recover(); cause != nil {
				outcome = fmt.Errorf("%w: panic: %v\n%s", ErrInDoubt, cause, debug.Stack())
			}
		}()
		ran = true
		decision, outcome = l.Store.Run(ctx, key, work)
		return decision
	})
	defer l.sending.Delete(key)

	// On an expired deadline the client closes the connection that all sends share.
	result, err := sender.SendMessageInTransaction(context.WithoutCancel(ctx), msg)
	switch {
	case ran:
		return outcome
	case err != nil:
		return fmt.Errorf("txlog: sending the half: %w", err)
	case result.Status != primitive.SendOK:
		return fmt.Errorf("txlog: the broker did not store the half safely (send status %d)", result.Status)
	default:
		return fmt.Errorf("txlog: the sender for topic %s has another listener", msg.Topic)
	}
}

// ExecuteLocalTransaction runs the work that Send was given for msg. For a
// message that did not come through Send it has none, and answers unknown.
func (l *Listener) ExecuteLocalTransaction(msg *primitive.Message) primitive.LocalTransactionState {
	run, ok := l.sending.LoadAndDelete(msg.GetProperty(KeyProperty))
	if !ok {
		slog.Error("txlog: a message was not sent through Listener.Send", "topic", msg.Topic, "keys", msg.GetKeys())
		return unknown
	}
	return state(run.(func() targets.Decision)())
}

// CheckLocalTransaction answers a check-back: commit on a committed record,
// rollback behind a fence, and otherwise unknown.
func (l *Listener) CheckLocalTransaction(half *primitive.MessageExt) (answer primitive.LocalTransactionState) {
	defer unknownOnPanic(&answer)
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(l.Timeout, defaultTimeout))
	defer cancel()
	if l.Decide != nil {
		return state(l.Decide(ctx, half))
	}
	return state(targets.Decide(ctx, l.Store, half.GetProperty(KeyProperty)))
}

// unknownOnPanic must be deferred. The client would swallow the panic and
// silently lose the goroutine that answers check-backs.
func unknownOnPanic(answer *primitive.LocalTransactionState) {
	if cause := recover(); cause != nil {
		slog.Error("txlog: panic in a check-back; answered unknown", "cause", cause, "stack", string(debug.Stack()))
		*answer = unknown
	}
}

func state(d targets.Decision) primitive.LocalTransactionState {
	switch d {
	case targets.Commit:
		return primitive.CommitMessageState
	case targets.Rollback:
		return primitive.RollbackMessageState
	default:
		return unknown
	}
}
