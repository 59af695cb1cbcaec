package sim

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/checkback/checkback/internal/faults"
)

// The limits of a script.
const (
	maxSteps    = 100_000
	maxDuration = 24 * time.Hour
	maxCount    = 100_000
	maxName     = 64
)

// Timers are the broker's transaction settings. Zero means RocketMQ 5's default.
type Timers struct {
	Timeout  time.Duration // transactionTimeOut
	Interval time.Duration // transactionCheckInterval
	OpBatch  time.Duration // transactionOpBatchInterval
	CheckMax int           // transactionCheckMax
}

// OrDefault fills in the settings that are zero.
func (t Timers) OrDefault() Timers {
	return Timers{
		Timeout:  cmp.Or(t.Timeout, 6*time.Second),
		Interval: cmp.Or(t.Interval, 30*time.Second),
		OpBatch:  cmp.Or(t.OpBatch, 3*time.Second),
		CheckMax: cmp.Or(t.CheckMax, 15),
	}
}

// Script says what happens in a run.
type Script struct {
	Timers
	Instances int    // of the service; zero means one
	Busy      bool   // other traffic slows the broker's rounds, and some calls are slow
	Seed      uint64 // draws latencies and the phase of the rounds; with zero, each call takes 1 ms
	Steps     []Step
}

// Verb is the kind of a step.
type Verb string

// The verbs. Only Wait takes time: the other steps start something and go on.
const (
	Order  Verb = "order"  // place an order with a transactional message
	Pay    Verb = "pay"    // pay for it, once it exists
	Refund Verb = "refund" // ask for the money back
	Delete Verb = "delete" // remove its row
	Event  Verb = "event"  // send an entity's next version to an orderly consumer
	Update Verb = "update" // send one over a transport that reorders, to a consumer with a buffer
	Outage Verb = "outage"
	Wait   Verb = "wait"
)

// Step is one line of a script.
type Step struct {
	Verb Verb
	ID   string      // the order or the entity
	Plan faults.Plan // Order, Event and Update

	Outage faults.Outage
	For    time.Duration // Outage and Wait

	// Order only.
	Begin        time.Duration // from the half's reply to the transaction's first statement
	Work         time.Duration // from there to COMMIT
	Abort        bool          // the business logic rolls back instead
	Timeout      time.Duration // if not zero, a timer closes the order this long after its commit
	ReleaseAfter int           // a held statement runs after this many queries of the first check-back
	FailAfter    int           // fail-check-query spares this many queries

	// Slow is the time from reading the order to updating it: for Order, in the timer's handler.
	Slow time.Duration

	Late        time.Duration // Update: time in transit
	Group       string        // Event: the group key, if not the entity
	Region      int           // Event: who writes; zero means region 1
	Unversioned bool          // Event
}

// StepError is a fault in one step of a script.
type StepError struct {
	Index int
	Err   error
}

func (e *StepError) Error() string { return fmt.Sprintf("step %d: %v", e.Index+1, e.Err) }
func (e *StepError) Unwrap() error { return e.Err }

// Validate says why the script cannot run.
func (s *Script) Validate() error {
	if len(s.Steps) > maxSteps {
		return fmt.Errorf("a script has at most %d steps", maxSteps)
	}
	if err := checkOptions(s.options()); err != nil {
		return err
	}
	introduced := make(map[string]Verb, len(s.Steps))
	for i := range s.Steps {
		if err := s.Steps[i].validate(introduced); err != nil {
			return &StepError{i, err}
		}
	}
	return nil
}

func (s *Step) validate(introduced map[string]Verb) error {
	switch first := introduced[s.ID]; s.Verb {
	case Wait:
		return checkDuration("wait", s.For)
	case Outage:
		if troubleOf[s.Outage] == 0 {
			return fmt.Errorf("the model has no outage %q", s.Outage)
		}
		return checkDuration("outage", s.For)
	case Order, Event, Update:
		if first != "" && (first != s.Verb || first == Order) {
			return fmt.Errorf("the name %q is taken by an earlier %s", s.ID, first)
		}
		introduced[s.ID] = s.Verb
	case Pay, Refund, Delete:
		if first != Order {
			return fmt.Errorf("no earlier step places order %q", s.ID)
		}
	default:
		return unknownVerb(string(s.Verb))
	}
	switch {
	case s.Verb != Order && s.Plan.Has(^faults.OnApply):
		return fmt.Errorf("%s needs a transactional message", s.Plan&^faults.OnApply)
	case s.ReleaseAfter != 0 && !s.Plan.Has(faults.Holds):
		return errors.New("release-after needs hold-begin or hold-commit")
	case s.FailAfter != 0 && !s.Plan.Has(faults.FailCheckQuery):
		return errors.New("fail-after needs fail-check-query")
	}
	if other := s.Plan &^ faults.Transactional; other != 0 {
		return fmt.Errorf("%s is for real runs; a script times its own steps and names its own groups", other)
	}
	return cmp.Or(checkName(s.ID), s.Plan.Validate(), checkOptions(s.options()))
}

func unknownVerb(word string) error {
	return fmt.Errorf("unknown step %q; the steps are setup, order, pay, refund, delete, event, update, outage and wait", word)
}

func checkName(name string) error {
	odd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' }
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%q is not a name: use 1 to %d bytes of letters, digits, - and _", name, maxName)
	}
	return nil
}

func checkDuration(name string, d time.Duration) error {
	if d < 0 || d > maxDuration || d%time.Millisecond != 0 {
		return fmt.Errorf("%s is %v; it must be whole milliseconds, from 0 to 24h", name, d)
	}
	return nil
}
