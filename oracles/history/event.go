// Package history defines the events that checkback judges and their file
// format, JSON Lines. A history is a set: no reader may depend on the order of
// its lines.
package history

import "time"

// Format is the version of the file format that this package writes.
const Format = 1

// Time is an instant in microseconds since the Unix epoch, or since the start
// of a virtual clock. Files spell it in milliseconds.
type Time int64

// At converts a wall-clock instant.
func At(t time.Time) Time { return Time(t.UnixMicro()) }

// Add returns the instant d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// Sub returns the time that passed from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t-u) * time.Microsecond }

// Kind says what an event reports, and so which of its fields mean something.
type Kind uint8

// The kinds of event. The zero Kind is not valid.
const (
	Run        Kind = iota + 1 // Header
	Invoke                     // ID, Plan, Warmup; T is the planned start
	Half                       // ID, Half
	End                        // ID, Half, Decision, Dropped, Delay, Copy
	Answer                     // ID, Half, Decision, Dropped, Delay, Copy, N
	Check                      // ID, Half, N, Dropped
	Discard                    // ID, Half
	Local                      // ID, Outcome; Version, if the topic has several for the ID
	Send                       // ID, Group, Entity, Version, Digest, Producer, Due
	Deliver                    // ID, Consumer, Group, Entity, Version, Digest
	Apply                      // ID, Consumer, Group, Entity, Version
	Skip                       // Group or Entity, Version, Consumer
	Transition                 // ID, From, To
	Fault                      // Name, On
	Settled                    //
	Reply                      // ID; Reason if the operation failed
	Hit                        // ID, Name: a per-message fault fired
	Revive                     // ID, Half: a discarded half was put back
	Registered                 // Name (a producer group), On: whether the broker can check back
	Untested                   // Name (a fault), Reason: it cannot apply to this target
	Doubt                      // Reason: evidence is missing, so the run cannot pass
)

// OnlyLoad is the Name of a Doubt that concerns the load alone, such as a
// driver that fell behind. No event is missing, so what is absent from a
// settled history can still be judged. Any other Doubt withholds that.
const OnlyLoad = "load"

// BurstTopic carries the harness's own timers. They are judged like any message,
// but they are not the service's operations.
const BurstTopic = "checkback-timers"

// Decision is what a producer tells the broker about a half.
type Decision uint8

// The decisions. As in RocketMQ, saying nothing means Unknown.
const (
	Unknown Decision = iota
	Commit
	Rollback
)

// Outcome is what the database did with a local transaction.
type Outcome uint8

// The outcomes. The zero Outcome is not valid.
const (
	Committed Outcome = iota + 1
	RolledBack
)

// Event is one line of a history.
type Event struct {
	T        Time
	Kind     Kind
	Decision Decision
	Outcome  Outcome
	Dropped  bool // it never reached its receiver
	Copy     bool // a fault made this duplicate; the producer spoke only once
	On       bool
	Warmup   bool // judged like any other operation, but left out of the measures
	HasDue   bool

	Source string // with Seq, orders events of equal T
	Seq    uint64

	Topic string
	ID    string // the business key
	Half  string // tells apart several halves of one ID
	Plan  string // fault names joined by "+"

	N     int           // which check-back this is, or answers; 0 if not known
	Delay time.Duration // how long a tap held this back before T

	Consumer string // empty for the harness's own observer
	Producer string
	Group    string
	Entity   string
	Version  uint64
	Digest   string
	Due      Time

	From, To string
	Name     string
	Reason   string

	Header *Header
}

// Header holds the fields of a Run event. All are optional.
type Header struct {
	Format int `json:"format,omitempty"`
	// Consumers must apply every message whose topic is not in TopicConsumers.
	Consumers      []string            `json:"consumers,omitempty"`
	TopicConsumers map[string][]string `json:"topic_consumers,omitempty"`
	ClockErrorMS   float64             `json:"clock_error_ms,omitempty"`

	// The broker's timers. Zero means RocketMQ 5's default.
	TransactionTimeoutMS int64 `json:"transaction_timeout_ms,omitempty"`
	CheckIntervalMS      int64 `json:"check_interval_ms,omitempty"`
	CheckMax             int   `json:"check_max,omitempty"`

	// Transitions and FinalStates replace the default order state machine.
	Transitions [][2]string `json:"transitions,omitempty"`
	FinalStates []string    `json:"final_states,omitempty"`
	// ClosedState may not be entered before the order's timer is due. Empty means "closed".
	ClosedState string `json:"closed_state,omitempty"`
	// CloseAfterMS, if set, also lets an order close that long after its invoke.
	CloseAfterMS int64 `json:"close_after_ms,omitempty"`

	// Faults lists the per-message faults and outages that were asked for.
	// Each needs a Hit, Fault or Untested event, or the run is inconclusive.
	Faults []string `json:"faults,omitempty"`

	// Thresholds are limits that the run must keep, such as "checkback_latency.p99 <= 200ms".
	Thresholds []string `json:"thresholds,omitempty"`

	// Tables say where the service keeps its rows, for the SQL in a report.
	Tables []Table `json:"tables,omitempty"`

	// What was run.
	Scenario   string            `json:"scenario,omitempty"`
	Target     string            `json:"target,omitempty"`
	Seed       uint64            `json:"seed,omitempty"`
	Rate       float64           `json:"rate,omitempty"`
	DurationMS int64             `json:"duration_ms,omitempty"`
	Command    string            `json:"command,omitempty"` // repeats the run, quoted for a shell
	Versions   map[string]string `json:"versions,omitempty"`
	// ServiceSHA256 is the hash of the files that the services' commands name.
	ServiceSHA256 string `json:"service_sha256,omitempty"`
	// A real run reports the host in a further header, once the load has ended.
	HostCPUs        int     `json:"host_cpus,omitempty"`
	HostBusyPercent float64 `json:"host_busy_percent,omitempty"` // of all CPUs, during the load

	// Shard is set in the history of one shard of a run.
	Shard *Shard `json:"shard,omitempty"`
}

// Table is where the rows of a topic's local transactions are. With Consumer it
// holds that consumer's effects instead, and with no Topic the orders' states.
type Table struct {
	Topic    string `json:"topic,omitempty"`
	Consumer string `json:"consumer,omitempty"`
	Name     string `json:"name"`
	IDColumn string `json:"id_column"`
}
