package orders

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

const (
	// disconnectLine is the client's only sign that it has lost a connection.
	disconnectLine = "conn error, close connection"
	// rollbackLine is logged as an error for each transaction that does not commit.
	rollbackLine = "executeLocalTransaction but state unexpected"
	warnEvery    = 5 * time.Second
)

func (s *service) resolver() primitive.NsResolver {
	return primitive.NewPassthroughResolver([]string{s.nameServer})
}

// clientName names a connection. It outlives the process if the instance has a
// name, so that a restart finds the broker's queue locks to be its own.
func (s *service) clientName(group string) string {
	return group + "-" + cmp.Or(s.instance, strconv.Itoa(os.Getpid()))
}

// sender sends messages outside any transaction.
type sender struct{ producer rocketmq.Producer }

// startSender shares its connection with the consumer, if any, of the group given.
func (s *service) startSender(ctx context.Context, connection string, options ...producer.Option) (sender, error) {
	p, err := rocketmq.NewProducer(append(options,
		producer.WithNsResolver(s.resolver()),
		producer.WithGroupName(s.prefix+connection),
		producer.WithInstanceName(s.clientName(s.prefix+connection)))...)
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		return sender{}, fmt.Errorf("starting the producer: %w", err)
	}
	s.onStop(ctx, p.Shutdown)
	return sender{p}, nil
}

// send returns nil once the broker has stored msg.
func (s sender) send(ctx context.Context, msg *primitive.Message) error {
	// On an expired deadline the client closes the connection that all sends share.
	result, err := s.producer.SendSync(context.WithoutCancel(ctx), msg)
	if err == nil && result.Status != primitive.SendOK {
		return fmt.Errorf("the broker did not store the message safely (send status %d)", result.Status)
	}
	return err
}

// message is about one order, and has body as JSON.
func (s *service) message(topic, orderNo string, body any) *primitive.Message {
	text, _ := json.Marshal(body) // strings and numbers always encode
	return primitive.NewMessage(s.prefix+topic, text).WithKeys([]string{orderNo})
}

// clientLog is the RocketMQ client's logger. It counts lost connections, and
// passes on only errors, and few of those: an outage repeats them by the thousand.
type clientLog struct {
	disconnects atomic.Int64

	mu     sync.Mutex
	warned time.Time
}

func captureClientLog() *clientLog {
	l := &clientLog{}
	rlog.SetLogger(l)
	return l
}

// warn logs a failure that the service recovers from, unless it logged one lately.
func (l *clientLog) warn(what string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.warned) >= warnEvery {
		l.warned = time.Now()
		slog.Warn(what, "error", err)
	}
}

func (l *clientLog) Debug(line string, _ map[string]any) {
	if line == disconnectLine {
		l.disconnects.Add(1)
	}
}

func (l *clientLog) Error(line string, fields map[string]any) {
	l.Debug(line, fields)
	if line != rollbackLine {
		l.warn("RocketMQ client", fmt.Errorf("%s: %v", line, fields[rlog.LogKeyUnderlayError]))
	}
}

func (l *clientLog) Fatal(line string, fields map[string]any) { l.Error(line, fields) }
func (*clientLog) Info(string, map[string]any)                {}
func (*clientLog) Warning(string, map[string]any)             {}
func (*clientLog) Level(string)                               {}
func (*clientLog) OutputPath(string) error                    { return nil }
