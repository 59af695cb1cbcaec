package listener

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

type stage uint8

const (
	unsent   stage = iota
	atHalf         // stored, and the listener not yet called
	running        // on its way to COMMIT, or past it
	atCommit       // COMMIT is held
	over
)

// order is one business operation. The goroutine that plays the steps owns it,
// and hears from the others through the world's events.
type order struct {
	name, id  string
	uniqueKey string // the client's id for the message
	stage     stage
	half      *half
	checks    int
	err       error // of Send

	// Closed to let the transaction begin, and commit.
	mayBegin, mayCommit chan struct{}
	letBegin, letCommit func()

	saidRollback string // who did first, if anyone
}

func newOrder(name string) *order {
	o := &order{
		name:      name,
		id:        strconv.FormatInt(1e15+rand.Int64N(8e15), 10),
		uniqueKey: fmt.Sprintf("%016X%016X", rand.Uint64(), rand.Uint64()),
		mayBegin:  make(chan struct{}),
		mayCommit: make(chan struct{}),
	}
	o.letBegin = sync.OnceFunc(func() { close(o.mayBegin) })
	o.letCommit = sync.OnceFunc(func() { close(o.mayCommit) })
	return o
}

func (o *order) unfinished() bool { return o.stage != unsent && o.stage != over }

// resting reports whether o waits for a step, or is over.
func (o *order) resting() bool { return o.stage != running }

func (o *order) sendError() string {
	if o.err == nil {
		return "none"
	}
	return o.err.Error()
}

// half is a message as the broker stored it. Whatever the listener adds to the
// message later, a check-back does not have.
type half struct {
	topic      string
	body       []byte
	properties map[string]string
	born       time.Time
}

// checkBack is the message of check-back number n, as if the half had the given age.
func (h *half) checkBack(n int, age time.Duration) *primitive.MessageExt {
	born := h.born.Add(-age).UnixMilli()
	msg := &primitive.MessageExt{BornTimestamp: born, StoreTimestamp: born}
	msg.Topic, msg.Body = h.topic, append([]byte(nil), h.body...)
	msg.Queue = &primitive.MessageQueue{Topic: h.topic}
	msg.WithProperties(maps.Clone(h.properties))
	msg.WithProperty("TRANSACTION_CHECK_TIMES", strconv.Itoa(n))
	msg.MsgId = h.properties[primitive.PropertyUniqueClientMessageIdKeyIndex]
	msg.TransactionId = msg.MsgId
	return msg
}

// producer plays the client's transaction producer, for one order.
type producer struct {
	process *process
	order   *order
	once    sync.Once
}

func (*producer) Start() error    { return nil }
func (*producer) Shutdown() error { return nil }

func (p *producer) SendMessageInTransaction(_ context.Context, msg *primitive.Message) (*primitive.TransactionSendResult, error) {
	first := false
	p.once.Do(func() { first = true })
	if !first {
		return nil, errors.New("the listener suite takes one message from each Send")
	}
	o := p.order
	msg.WithProperty(primitive.PropertyTransactionPrepared, "true")
	msg.WithProperty(primitive.PropertyProducerGroup, "listener-suite")
	msg.WithProperty(primitive.PropertyUniqueClientMessageIdKeyIndex, o.uniqueKey)
	msg.WithProperty("__transactionId__", o.uniqueKey)
	msg.TransactionId = o.uniqueKey
	stored := &half{msg.Topic, append([]byte(nil), msg.Body...), maps.Clone(msg.GetProperties()), time.Now()}
	p.process.report(func(w *world) { w.stored(o, stored) })

	select {
	case <-o.mayBegin:
	case <-p.process.ctx.Done():
		return nil, errors.New("the process was killed")
	}
	state := p.process.Listener.ExecuteLocalTransaction(msg)
	p.process.report(func(w *world) { w.judge(o, "ExecuteLocalTransaction", state) })
	return &primitive.TransactionSendResult{State: state, SendResult: &primitive.SendResult{
		Status:        primitive.SendOK,
		MsgID:         o.uniqueKey,
		TransactionID: o.uniqueKey,
		MessageQueue:  &primitive.MessageQueue{Topic: msg.Topic},
	}}, nil
}
