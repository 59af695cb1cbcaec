package orders

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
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

// clientName gives each producer and consumer a connection of its own.
func (s *service) clientName(group string) string {
	return fmt.Sprintf("%s-%s-%d", group, s.instance, os.Getpid())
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
