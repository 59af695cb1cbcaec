// Package inject carries out each operation's fault plan. It sits between the
// taps and the ledger: it decides the fate of what the taps see, and records it.
package inject

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/oracles/history"
)

// Config says what an Injector acts on.
type Config struct {
	Ledger *ledger.Ledger
	// MaxHeld bounds the database connections that are held at one time.
	MaxHeld int
	// LongestHold ends a hold for which no check-back came.
	LongestHold time.Duration
	// Round is the time between a half's check-backs. Only a shard needs it.
	Round time.Duration
	// LongestAim is how long an operation may wait to race its timer.
	LongestAim time.Duration
	// Deal, if set, gives the plan of each id that the service has made, when it
	// first sends a message with it.
	Deal func() faults.Plan
	// Redeliver has the broker deliver a stored message to a group again.
	Redeliver func(group string, stored ledger.Copy) error
}

// Injector is safe for concurrent use.
type Injector struct {
	Config
	commitTables, effectTables []string
	blind                      atomic.Bool
	busy                       atomic.Int64

	// redeliveries has its own lock because the ledger reads it under the ledger's.
	redeliveries sync.Map // the set of ids

	mu           sync.Mutex
	subjects     map[string]*subject
	checks       map[ledger.Copy]int // the broker's count for each unanswered check-back
	lastChecking time.Time           // when a check-back or an answer last passed
	untilLull    *hold
	heldSQL      int
	fired        faults.Plan // faults that fired at all
	chanced      faults.Plan // holds that lasted until a check-back had its chance
	unfit        map[faults.Plan]string
}

// subject is an operation that has a plan, or has been checked back.
type subject struct {
	id          string
	plan, fired faults.Plan

	halves   int
	decided  []*ledger.Half
	checks   int  // that reached the service
	checking bool // the last of them is unanswered
	queried  bool // a check-back's query carried the id

	// In a shard: the broker's count at the last check-back that passed this tap,
	// and whether any went to another.
	checkedHere      int
	checkedElsewhere bool

	businessTxn, checkTxn uint64
	// starting is set from a half's reply until the transaction that follows it is
	// seen. A statement during a check-back could then belong to either.
	starting   bool
	committing bool // its business transaction has come to COMMIT, or there is none to find

	untilChance, untilCheck []*hold
	race                    *race
}

// New returns an Injector with no plans yet.
func New(c Config) *Injector {
	in := &Injector{Config: c, subjects: map[string]*subject{}, checks: map[ledger.Copy]int{}, unfit: map[faults.Plan]string{}}
	for _, m := range c.Ledger.Messages {
		if m.Commit != nil {
			in.commitTables = append(in.commitTables, m.Commit.Table)
		}
		for _, consumer := range m.Consumers {
			in.effectTables = append(in.effectTables, consumer.Effect.Table)
		}
	}
	c.Ledger.Consumed = in.consumed
	return in
}

// Plan gives a plan to an operation that is about to begin.
func (in *Injector) Plan(id string, plan faults.Plan) {
	if plan != 0 {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.plan(id, plan)
	}
}

// deal gives a plan to an id that the service has made, unless it has one.
func (in *Injector) deal(id string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.subjects[id] == nil {
		plan := in.Deal()
		in.Ledger.Planned(id, plan.String())
		in.plan(id, plan)
	}
}

func (in *Injector) plan(id string, plan faults.Plan) {
	if plan.Has(faults.Redeliver) {
		in.redeliveries.Store(id, struct{}{})
	}
	s := &subject{id: id, plan: plan, committing: in.commitTables == nil}
	in.subjects[id] = s
	in.once(s, faults.ChangeGroup) // the driver carries it out
}

// due reports whether a fault is in the subject's plan and has yet to fire.
func (s *subject) due(fault faults.Plan) bool { return s != nil && (s.plan &^ s.fired).Has(fault) }

// once fires a fault if it is due.
func (in *Injector) once(s *subject, fault faults.Plan) bool {
	return s.due(fault) && in.hit(s, fault)
}

// always fires a fault if it is in the plan.
func (in *Injector) always(s *subject, fault faults.Plan) bool {
	return s != nil && s.plan.Has(fault) && in.hit(s, fault)
}

// hit records that a fault fired. It returns true, to end a condition.
func (in *Injector) hit(s *subject, fault faults.Plan) bool {
	s.fired |= fault
	in.fired |= fault
	in.Ledger.Record(history.Event{Kind: history.Hit, ID: s.id, Name: fault.String()})
	return true
}

// consumed redelivers a message only after it was applied, so that the copy
// cannot overtake anything.
func (in *Injector) consumed(id, group string, stored ledger.Copy) {
	if _, planned := in.redeliveries.Load(id); !planned {
		return
	}
	in.busy.Add(1)
	go func() {
		defer in.busy.Add(-1)
		if in.Redeliver(group, stored) == nil {
			in.mu.Lock()
			defer in.mu.Unlock()
			in.hit(in.subjects[id], faults.Redeliver)
		}
	}()
}

// Blind records, once, that a tap could not read some traffic.
func (in *Injector) Blind(err error) {
	if !in.blind.Swap(true) {
		in.Ledger.Doubt(fmt.Sprintf("the RocketMQ tap could not read the service's traffic (%v); it needs a client that speaks the remoting protocol, not gRPC, with TLS off", err))
	}
}

// WasBlind reports whether Blind has been called.
func (in *Injector) WasBlind() bool { return in.blind.Load() }

// Busy counts the faults that are still under way.
func (in *Injector) Busy() int { return int(in.busy.Load()) }

// Account records which faults turned out not to apply to the service, and
// which holds never lasted until a check-back.
func (in *Injector) Account() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for fault := range faults.All.Each() {
		if reason := in.unfit[fault]; reason != "" && !in.fired.Has(fault) {
			in.Ledger.Record(history.Event{Kind: history.Untested, Name: fault.String(), Reason: reason})
		}
	}
	for fault := range (in.fired &^ in.chanced & (faults.Holds | faults.DelayEnd)).Each() {
		in.Ledger.FellShort(fmt.Sprintf("no check-back came while %s was holding", fault))
	}
}
