// Package sim runs a service, a broker and a database on a virtual clock, and
// records the history that a real run would. The same script and service always
// give the same history.
package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/targets"
)

// The topics of the simulated service, and the consumer of each.
const (
	OrdersTopic   = "orders"   // transactional
	TimeoutsTopic = "timeouts" // delayed
	EventsTopic   = "events"   // ordered by the broker's queues
	UpdatesTopic  = "updates"  // ordered by the consumer's buffer

	pointsGroup     = "points"
	closerGroup     = "closer"
	projectionGroup = "projection"
	producerGroup   = "orders"
)

// maxEvents bounds a history, and so the time and memory of a run.
const maxEvents = 2_000_000

// Service is the code under test. The zero value is the reference service.
type Service struct {
	Policy  targets.Policy       // nil means targets.FencedPolicy
	Orders  targets.OrderMachine // nil means targets.StepOrder
	Mistake Mistake
	// KeySuffix is added to every id that Policy sees, so that a policy with a
	// cache can be kept from meeting one id in two runs.
	KeySuffix string
}

// Result is what a run left behind.
type Result struct {
	History []history.Event // in the order it happened; the last is Settled
	Elapsed time.Duration   // on the virtual clock
	notes   []note
}

// world is the state of one run.
type world struct {
	clock
	script  Script
	service Service
	random  *rand.Rand // nil if the script has no seed

	events []history.Event
	notes  []note

	outages outages
	broker  broker
	process process
	ordered ordered
	orders  map[string]*order
	placed  []*order
	begun   []*order // their transactions may be open
	acked   []ack
	lagging []*order // their records have yet to reach the replica
}

// Run plays a script until nothing more can happen. It fails only if the script
// is not valid or is too large.
func Run(script Script, service Service) (*Result, error) {
	if err := script.Validate(); err != nil {
		return nil, err
	}
	w := newWorld(script, service)
	w.play(script.Steps)
	for w.next() || w.releaseHolds() {
		if len(w.events) > maxEvents {
			return nil, fmt.Errorf("the script makes more than %d events; use fewer steps or a lower max", maxEvents)
		}
	}
	for _, o := range w.placed {
		if o.tx == notBegun {
			w.rollBack(o)
		}
	}
	// Timers that came to nothing do not count as time that passed.
	w.now = w.events[len(w.events)-1].T
	if len(w.notes) > 0 {
		w.now = max(w.now, w.notes[len(w.notes)-1].t)
	}
	w.emit(history.Event{Kind: history.Settled})
	return &Result{History: w.events, Elapsed: w.now.Sub(0), notes: w.notes}, nil
}

// OneID is the id of the order that One places.
const OneID = "one"

// One returns the history of a single order with the given plan, placed with one
// instance of the service on a broker that is busy with other traffic. The seed
// picks the phase of the check rounds and every latency, so the outcomes over
// many seeds are those that the model allows for the plan.
func One(plan faults.Plan, policy targets.Policy, timers Timers, seed uint64) ([]history.Event, error) {
	script := Script{Timers: timers, Busy: true, Seed: seed, Steps: []Step{{Verb: Order, ID: OneID, Plan: plan}}}
	result, err := Run(script, Service{Policy: policy})
	if err != nil {
		return nil, err
	}
	return result.History, nil
}

func newWorld(script Script, service Service) *world {
	script.Timers = script.Timers.OrDefault()
	script.Instances = cmp.Or(script.Instances, 1)
	if service.Policy == nil {
		service.Policy = targets.FencedPolicy
	}
	if service.Orders == nil {
		service.Orders = targets.StepOrder
	}
	w := &world{
		script:  script,
		service: service,
		events:  make([]history.Event, 0, 8+12*len(script.Steps)),
		orders:  make(map[string]*order, len(script.Steps)),
	}
	w.broker.nextRound = w.now.Add(script.Interval)
	if script.Seed != 0 {
		w.random = rand.New(rand.NewPCG(script.Seed, 0))
		w.broker.nextRound = w.now.Add(w.upTo(script.Interval + scanSleep))
	}
	w.emit(history.Event{Kind: history.Run, Header: &history.Header{
		Format: history.Format,
		TopicConsumers: map[string][]string{
			OrdersTopic:  {pointsGroup},
			EventsTopic:  {projectionGroup},
			UpdatesTopic: {projectionGroup},
		},
		TransactionTimeoutMS: script.Timeout.Milliseconds(),
		CheckIntervalMS:      script.Interval.Milliseconds(),
		CheckMax:             script.CheckMax,
		Scenario:             "simulation",
		Seed:                 script.Seed,
	}})
	w.register(true)
	return w
}

// play starts the steps up to the next wait, and schedules the rest.
func (w *world) play(steps []Step) {
	for i := range steps {
		switch step := &steps[i]; step.Verb {
		case Wait:
			w.after(step.For, func() { w.play(steps[i+1:]) })
			return
		case Outage:
			w.startOutage(step.Outage, step.For)
		case Order:
			w.place(step)
		case Pay:
			w.request(step, targets.Pay)
		case Refund:
			w.request(step, targets.Refund)
		case Delete:
			w.deleteOrder(step)
		case Event, Update:
			w.sendVersion(step)
		}
	}
}

func (w *world) emit(e history.Event) {
	e.T, e.Source, e.Seq = w.now, "sim", uint64(len(w.events))
	w.events = append(w.events, e)
}

// hop is the latency of one network call.
func (w *world) hop() time.Duration {
	switch {
	case w.random == nil:
		return time.Millisecond
	case w.script.Busy && w.random.IntN(4) == 0:
		return w.upTo(200 * time.Millisecond)
	default:
		return w.upTo(3 * time.Millisecond)
	}
}

// upTo draws a positive duration.
func (w *world) upTo(most time.Duration) time.Duration {
	return time.Microsecond + time.Duration(w.random.Int64N(int64(most)))
}

// otherTraffic draws whether messages outside the script get in the way.
func (w *world) otherTraffic() bool {
	return w.script.Busy && (w.random == nil || w.random.IntN(2) == 0)
}
