package scenario

import (
	"slices"
	"time"
)

// Target is a validated target file, with its defaults filled in and ${VAR}
// expanded.
type Target struct {
	Name     string // a built-in name, or the path as given
	Dir      string // where commands run
	Services []Service
	Steps    []Step
	Messages []Message
	State    *State // nil if the target has none
	// Patience is how long a healthy service may make no progress on an open
	// message before the message counts as given up.
	Patience time.Duration
	// Secrets are the values that came from the environment. They are never
	// written to results.
	Secrets []string
}

// Service is a program under test. Requests go to the first.
type Service struct {
	// Command and Env may hold the placeholders {port}, {instance}, {namesrv},
	// {mysql}, {replica}, {database}, {user}, {password} and {checkback}.
	Command []string
	// Image, if set, is run in place of a local program, with Command as its arguments.
	Image string
	// URL, if set, is where a service that its user has started listens.
	URL          string
	Env          map[string]string
	Instances    int
	Schema       string // the SQL itself; empty if the service migrates
	Ready        string // a path that answers 2xx once ready; empty means the port is open
	StartTimeout time.Duration
	// Pool is the size of one instance's database pool. Under half of it is
	// ever held by a fault.
	Pool int
}

// Step is one HTTP request of a business operation. Path, Headers, Body and the
// values of OK may hold {id} and {group}.
type Step struct {
	Method, Path string
	Headers      map[string]string
	Body         string
	OK           map[Selector]string // what a successful reply holds, beside a 2xx status
	Capture      *Selector           // where the first step's reply has an id that the service made
	Share        float64             // of the operations that take this step
	After        [2]time.Duration    // the range of the pause before it
	Secrets      []string            // the target's, to keep them out of errors
}

// Selector says where a value is found: "keys", "property:NAME" or "body:json.path".
type Selector struct {
	From Source
	Path string
}

// Source is the part of a message or reply that a Selector reads.
type Source uint8

// The sources.
const (
	Keys Source = iota
	Property
	Body
)

// Kind is how a message is sent.
type Kind string

// The kinds of message.
const (
	Transactional Kind = "transactional"
	Plain         Kind = "plain"
	Delayed       Kind = "delayed"
	Ordered       Kind = "ordered"
)

// Message is a message that an operation sends.
type Message struct {
	Kind  Kind
	Topic string
	Tag   string // empty matches any
	ID    Selector
	// Commit proves that the message must be sent. A delayed or ordered one may
	// have none, and is then owed once the broker has acknowledged it.
	Commit    *Row
	Consumers []Consumer

	// Resent is set if the service sends a committed message again by other
	// means, such as a sweep, after its half was rolled back or discarded.
	Resent bool

	// Delay, if not zero, is the least time from a delayed message's operation to its delivery.
	Delay time.Duration

	// Version counts an ordered message's events for one id. GroupKey is its
	// message group, and Digest tells two events of one version apart; either may be nil.
	Version, GroupKey, Digest *Selector
}

// Consumer is a consumer group and the row that proves it applied a message.
type Consumer struct {
	Group  string
	Effect Row
	// Optional is set if a message may rightly have no effect. It still may not have two.
	Optional bool
	// Skip, if not nil, proves that reconciliation gave a version up.
	Skip *Row
}

// State is the column that holds an order's state, and its state machine.
type State struct {
	Table, ID, Column string
	Allow             [][2]string
	Final             []string
	Closed            string // the state that only a timer may lead to
}

// Row describes a change to a table that serves as proof.
type Row struct {
	Table   string
	Update  bool              // an update is the proof, not an insert
	ID      string            // the column that holds the business key
	Version string            // the column that holds an ordered message's version
	Where   map[string]string // columns and the values that they must have afterwards
}

// Has reports whether the target sends a message of this kind.
func (t *Target) Has(kind Kind) bool {
	return slices.ContainsFunc(t.Messages, func(m Message) bool { return m.Kind == kind })
}

// Captures reports whether the service makes its own ids.
func (t *Target) Captures() bool { return len(t.Steps) > 0 && t.Steps[0].Capture != nil }

// Attached reports whether some service is started by its user.
func (t *Target) Attached() bool {
	return slices.ContainsFunc(t.Services, func(s Service) bool { return s.URL != "" })
}
