// Package ledger turns what the taps, the observer and the binlog see into
// history events, and knows which operations are still open. It judges
// nothing, and does no I/O.
package ledger

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"sync"
	"time"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/trace"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// Config says what a Ledger follows.
type Config struct {
	IDs      IDs
	Messages []scenario.Message
	State    *scenario.State
	Levels   remoting.Levels
	// NoTimers is set for a broker that delivers timer messages at once.
	NoTimers bool
	// Captured is set if the service makes its own ids.
	Captured bool
	// Sharded is set if other shards drive some of the run's ids.
	Sharded bool
	// Sink gets the events, one at a time.
	Sink func(history.Event)
}

// Ledger follows the operations of one run. It is safe for concurrent use.
type Ledger struct {
	Config
	// Consumed, if set before the first operation, is called once for each
	// message and consumer, when the message is known to be stored and, unless
	// its effect is optional, applied. It must not block.
	Consumed func(id, group string, stored Copy)

	topics []string // what the history calls each of Messages

	mu         sync.Mutex
	seq        uint64
	sealed     bool
	ops        map[string]*operation
	order      []*operation
	halves     map[string]*Half
	copies     map[Copy]*Half
	producers  map[string]bool    // the groups that have sent a half
	rows       map[string]int     // how many rows one apply writes, by topic and group
	requests   map[string]request // under way, with no id yet
	failures   []request          // ended, with no id
	trace      *trace.Trace
	pullers    map[string][]string // the groups that have pulled each topic
	tooWide    map[string]bool     // effects that match a row of the request's own transaction
	ungrouped  bool                // an ordered message had no group key
	usedTimers bool
	counts     Counts
	shard      shardState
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
	planned  time.Time  // zero if it is the harness's own
	timedOut bool       // the service may still be working on it
	messages []message  // one for each that is declared
	versions []*message // of those that are ordered
	// For an id that the service made: its plan, and when it appeared if no request has claimed it.
	plan      string
	unclaimed history.Time
	state     string // of its order; empty while there is no row
}

// all yields the operation's messages.
func (op *operation) all() iter.Seq[*message] {
	return func(yield func(*message) bool) {
		for i := range op.messages {
			if !yield(&op.messages[i]) {
				return
			}
		}
		for _, m := range op.versions {
			if !yield(m) {
				return
			}
		}
	}
}

type message struct {
	op        *operation
	spec      int
	version   uint64
	tapped    bool         // it passed the tap on its way to the broker
	sent      bool         // the broker acknowledged it, and it is not a half
	committed history.Time // or 0
	delivered bool
	due       time.Time // if it is delayed
	stored    Copy      // its first copy in its topic
	applied   []bool    // or skipped, by consumer
	halves    int
}

// New returns a ledger with no operations.
func New(c Config) *Ledger {
	l := &Ledger{
		Config: c,
		ops:    map[string]*operation{}, halves: map[string]*Half{}, copies: map[Copy]*Half{},
		producers: map[string]bool{}, rows: map[string]int{}, requests: map[string]request{},
		pullers: map[string][]string{}, tooWide: map[string]bool{},
	}
	uses := map[string]int{}
	for _, spec := range c.Messages {
		uses[spec.Topic]++
	}
	for _, spec := range c.Messages {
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
	for i, spec := range l.Messages {
		groups[l.topics[i]] = []string{}
		for _, c := range spec.Consumers {
			if !c.Optional {
				groups[l.topics[i]] = append(groups[l.topics[i]], c.Group)
			}
		}
	}
	return groups
}

// Tables says where the proofs of commits and effects are kept.
func (l *Ledger) Tables() (tables []history.Table) {
	for i, spec := range l.Messages {
		if spec.Commit != nil {
			tables = append(tables, history.Table{Topic: l.topics[i], Name: spec.Commit.Table, IDColumn: spec.Commit.ID})
		}
		for _, c := range spec.Consumers {
			tables = append(tables, history.Table{Topic: l.topics[i], Consumer: c.Group, Name: c.Effect.Table, IDColumn: c.Effect.ID})
		}
	}
	if l.State != nil {
		tables = append(tables, history.Table{Name: l.State.Table, IDColumn: l.State.ID})
	}
	return tables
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

// FellShort records that the run was not the test that was asked for. It cannot
// pass, but its evidence is whole, so it can still show a message to be lost.
func (l *Ledger) FellShort(reason string) {
	l.Record(history.Event{Kind: history.Doubt, Name: history.OnlyLoad, Reason: reason})
}

func (l *Ledger) record(e history.Event) {
	if l.sealed || (l.shard.settled && l.ops[e.ID] != nil) {
		return
	}
	if e.T == 0 {
		e.T = history.At(time.Now())
	}
	l.seq++
	e.Seq = l.seq
	l.Sink(e)
}

// recordOn records an event about a message.
func (l *Ledger) recordOn(m *message, e history.Event) {
	e.ID, e.Topic, e.Version = m.op.id, l.topics[m.spec], m.version
	if m.version > 0 {
		e.Entity = m.op.id
	}
	l.record(e)
}

// Invoke begins an operation, at the time that was planned for it.
func (l *Ledger) Invoke(id string, planned time.Time, plan string, warmup bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts.Requested++
	invoke := history.Event{T: history.At(planned), Kind: history.Invoke, ID: id, Plan: plan, Warmup: warmup}
	if l.Captured {
		l.requests[id] = request{invoke: invoke}
		return
	}
	l.add(id, planned)
	l.record(invoke)
}

// Own begins an operation that is no request: the harness sends its message.
func (l *Ledger) Own(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(id, time.Time{})
}

func (l *Ledger) add(id string, planned time.Time) *operation {
	op := &operation{id: id, planned: planned, messages: make([]message, len(l.Messages))}
	for i, spec := range l.Messages {
		op.messages[i] = message{op: op, spec: i, applied: make([]bool, len(spec.Consumers))}
	}
	l.ops[id] = op
	l.order = append(l.order, op)
	return op
}

// Replied notes the end of a step. The history has the reply to the first; a
// later one may rightly be refused, as a late payment is.
func (l *Ledger) Replied(id string, step int, err error) {
	e := history.Event{T: history.At(time.Now()), Kind: history.Reply, ID: id}
	if err != nil {
		e.Reason = err.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r, unnamed := l.requests[id]; unnamed {
		delete(l.requests, id)
		r.reply = e
		l.failures = append(l.failures, r)
		return
	}
	l.ops[id].timedOut = errors.Is(err, context.DeadlineExceeded)
	if step == 0 {
		l.record(e)
	}
}

// Counts returns the running totals.
func (l *Ledger) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// find returns the operation whose id is in value, or nil.
func (l *Ledger) find(value string) *operation {
	if op := l.ops[value]; op != nil {
		return op
	}
	ids := l.IDs.Find([]byte(value))
	if l.Captured {
		ids = l.known([]byte(value))
	}
	for _, id := range ids {
		if op := l.ops[id]; op != nil {
			return op
		}
	}
	return nil
}

// message returns one of the operation's declared messages or, if version is a
// number above 0, that version of it.
func (op *operation) message(spec int, version string) *message {
	declared := &op.messages[spec]
	if version == "" {
		return declared
	}
	n, _ := strconv.ParseUint(version, 10, 63)
	for m := range op.all() {
		if m.spec == spec && m.version == n {
			return m
		}
	}
	m := &message{op: op, spec: spec, version: n, applied: make([]bool, len(declared.applied))}
	op.versions = append(op.versions, m)
	return m
}
