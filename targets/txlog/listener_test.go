package txlog

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets"
)

// scripted is a Store that does what a test says.
type scripted struct {
	read func(context.Context) (targets.Record, error)
	run  func() (targets.Decision, error)
}

func (s scripted) Read(ctx context.Context, _ string) (targets.Record, error)  { return s.read(ctx) }
func (s scripted) Fence(ctx context.Context, _ string) (targets.Record, error) { return s.read(ctx) }
func (s scripted) Run(context.Context, string, Work) (targets.Decision, error) { return s.run() }

// directSender is a producer with no broker.
type directSender struct {
	listener primitive.TransactionListener
	status   primitive.SendStatus
	err      error

	said        primitive.LocalTransactionState
	hadDeadline bool
}

func (s *directSender) SendMessageInTransaction(ctx context.Context, msg *primitive.Message) (*primitive.TransactionSendResult, error) {
	_, s.hadDeadline = ctx.Deadline()
	if s.err != nil {
		return nil, s.err
	}
	if s.status == primitive.SendOK {
		s.said = s.listener.ExecuteLocalTransaction(msg)
	}
	return &primitive.TransactionSendResult{SendResult: &primitive.SendResult{Status: s.status}, State: s.said}, nil
}

func TestUnknownIsTheClientsThirdState(t *testing.T) {
	if unknown != 3 {
		t.Errorf("unknown = %d", unknown)
	}
}

func TestSendReportsWhatHappened(t *testing.T) {
	refused := errors.New("refused")
	gives := func(d targets.Decision, err error) func() (targets.Decision, error) {
		return func() (targets.Decision, error) { return d, err }
	}
	for name, c := range map[string]struct {
		run    func() (targets.Decision, error)
		sender directSender
		said   primitive.LocalTransactionState
		want   error
	}{
		"commit":     {run: gives(targets.Commit, nil), said: primitive.CommitMessageState},
		"rollback":   {run: gives(targets.Rollback, refused), said: primitive.RollbackMessageState, want: refused},
		"in doubt":   {run: gives(targets.Unknown, ErrInDoubt), said: unknown, want: ErrInDoubt},
		"panic":      {run: func() (targets.Decision, error) { panic("bug") }, said: unknown, want: ErrInDoubt},
		"send fails": {sender: directSender{err: refused}, want: refused},
	} {
		t.Run(name, func(t *testing.T) {
			l := &Listener{Store: scripted{run: c.run}}
			c.sender.listener = l
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			if err := l.Send(ctx, &c.sender, message("A"), nil); !errors.Is(err, c.want) || c.sender.said != c.said {
				t.Errorf("error %v and state %d, want %v and %d", err, c.sender.said, c.want, c.said)
			}
			if c.sender.hadDeadline {
				t.Error("the client was given the caller's deadline")
			}
			for key := range l.sending.Range {
				t.Errorf("%v was left behind", key)
			}
		})
	}
}

func TestSendFailsIfTheWorkNeverRan(t *testing.T) {
	for want, sender := range map[string]*directSender{
		"did not store":    {status: primitive.SendFlushDiskTimeout},
		"another listener": {listener: &Listener{}},
	} {
		if err := new(Listener).Send(t.Context(), sender, message("A"), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTroubleInACheckBackMeansUnknown(t *testing.T) {
	for name, read := range map[string]func(context.Context) (targets.Record, error){
		"error":    func(context.Context) (targets.Record, error) { return targets.Fenced, errors.New("down") },
		"panic":    func(context.Context) (targets.Record, error) { panic("bug") },
		"deadline": func(ctx context.Context) (targets.Record, error) { <-ctx.Done(); return targets.NoRecord, ctx.Err() },
	} {
		l := &Listener{Store: scripted{read: read}, Timeout: time.Millisecond}
		if got := l.CheckLocalTransaction(&primitive.MessageExt{}); got != unknown {
			t.Errorf("%s: answered %d", name, got)
		}
	}
}
