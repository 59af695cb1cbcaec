// Package ledger turns what the taps, the observer and the binlog see into
// history events, and knows which operations are still open. It judges
// nothing, and does no I/O.
package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// Ledger follows the operations of one run. It is safe for concurrent use.
type Ledger struct {
	IDs IDs
	// Consumed, if set before the first operation, is called once for each
	// message and consumer, when the message is known to be both stored and
	// applied. It must not block.
	Consumed func(id, group string, stored Copy)

	specs  []scenario.Message
	topics []string // what the history calls each of specs

	mu        sync.Mutex
	sink      func(history.Event)
	seq       uint64
	sealed    bool
	ops       map[string]*operation
	order     []*operation
	halves    map[string]*Half
	copies    map[Copy]*Half
	producers map[string]bool // the groups that have sent a half
	rows      map[string]int  // how many rows one apply writes, by topic and group
	probe     *probe
	counts    Counts
	// progress rises whenever an operation gets nearer to its end.
	progress uint64
}

// Copy names one stored message: a broker's address and a commit log offset.
type Copy struct {
	Broker string
	Offset int64
}

// Counts are running totals, for a progress line.
type Counts struct {
	Requested, Committed, Delivered, Applied, Undecided, Checks int
}

type operation struct {
	id       string
	timedOut bool // the service may still be working on it
	messages []message
}

type message struct {
	op        *operation
	spec      int
	tapped    bool // it passed the tap on its way to the broker
	committed bool
	delivered bool
	stored    Copy   // its first copy in its topic
	applied   []bool // by consumer
	halves    int
}

// New returns a ledger for a target's messages that gives its events to sink,
// one at a time.
func New(specs []scenario.Message, ids IDs, sink func(history.Event)) *Ledger {
	l := &Ledger{
		IDs: ids, specs: specs, sink: sink,
		ops: map[string]*operation{}, halves: map[string]*Half{}, copies: map[Copy]*Half{},
		producers: map[string]bool{}, rows: map[string]int{},
	}
	uses := map[string]int{}
	for _, spec := range specs {
		uses[spec.Topic]++
	}
	for _, spec := range specs {
		if uses[spec.Topic] > 1 {
			spec.Topic += ":" + spec.Tag
		}
		l.topics = append(l.topics, spec.Topic)
	}
	return l
}

// TopicConsumers lists the groups that must apply each topic of the history.
func (l *Ledger) TopicConsumers() map[string][]string {
	groups := map[string][]string{}
	for i, spec := range l.specs {
		groups[l.topics[i]] = []string{}
		for _, c := range spec.Consumers {
			groups[l.topics[i]] = append(groups[l.topics[i]], c.Group)
		}
	}
	return groups
}

// Record adds an event to the history, at the present time unless it has one.
func (l *Ledger) Record(e history.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record(e)
}

// Doubt records that evidence is missing, so that the run cannot pass.
func (l *Ledger) Doubt(reason string) {
	l.Record(history.Event{Kind: history.Doubt, Reason: reason})
}

func (l *Ledger) record(e history.Event) {
	if l.sealed {
		return
	}
	if e.T == 0 {
		e.T = history.At(time.Now())
	}
	l.seq++
	e.Seq = l.seq
	l.sink(e)
}

// recordOn records an event about a message.
func (l *Ledger) recordOn(m *message, e history.Event) {
	e.ID, e.Topic = m.op.id, l.topics[m.spec]
	l.record(e)
}

// Invoke begins an operation, at the time that was planned for it.
func (l *Ledger) Invoke(id string, planned time.Time, plan string, warmup bool) {
	op := &operation{id: id, messages: make([]message, len(l.specs))}
	for i, spec := range l.specs {
		op.messages[i] = message{op: op, spec: i, applied: make([]bool, len(spec.Consumers))}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ops[id] = op
	l.order = append(l.order, op)
	l.counts.Requested++
	l.record(history.Event{T: history.At(planned), Kind: history.Invoke, ID: id, Plan: plan, Warmup: warmup})
}

// Reply records the service's reply to an operation.
func (l *Ledger) Reply(id string, err error) {
	e := history.Event{Kind: history.Reply, ID: id}
	if err != nil {
		e.Reason = err.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ops[id].timedOut = errors.Is(err, context.DeadlineExceeded)
	l.record(e)
}

// Counts returns the running totals.
func (l *Ledger) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// find returns message number spec of the operation whose id is in value.
func (l *Ledger) find(value string, spec int) *message {
	op := l.ops[value]
	if op == nil {
		if ids := l.IDs.Find([]byte(value)); len(ids) == 1 {
			op = l.ops[ids[0]]
		}
	}
	if op == nil {
		return nil
	}
	return &op.messages[spec]
}
