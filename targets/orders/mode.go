package orders

import (
	"slices"

	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
)

// Mode is one way to build the service.
type Mode struct {
	Name    string
	Summary string // one line: the design, or the mistake
	// CaughtBy names the scenario that exposes a flawed mode, and Breaks the
	// invariants that it then reports. Both are empty for a correct mode.
	CaughtBy string
	Breaks   []string

	design design
}

// Flawed reports whether the mode has a deliberate mistake.
func (m Mode) Flawed() bool { return m.CaughtBy != "" }

// design says where a mode departs from the reference, which is the zero value.
type design struct {
	// policy answers check-backs in place of the listener's own fenced answer.
	policy targets.Policy
	// fencesOrders makes the orders table serve as the transaction log.
	fencesOrders bool
	// remembers keeps each transaction's outcome for Evidence.Remembered.
	remembers bool
	// lazy starts the producer at the first order.
	lazy bool
	// commitsFirst sends from inside the transaction, and says commit there.
	commitsFirst bool
	// deletes removes each order soon after it is placed.
	deletes bool
	// plain places orders with plain messages; relays empties the outbox.
	plain  func(*plainShop) placeOrder
	relays bool
	// noInbox applies every delivery.
	noInbox bool

	// machine decides payments and timeouts in place of targets.StepOrder.
	machine targets.OrderMachine
	// dueInSeconds gives timer messages their time in the wrong unit.
	dueInSeconds bool

	// trustsQueue applies changes as they come, whatever their versions say.
	trustsQueue bool
	// pooled applies them on other goroutines.
	pooled bool
	// noSelector leaves the choice of a queue to the client's default.
	noSelector bool
	// retriesLater answers a failed apply as a concurrent consumer would.
	retriesLater bool
}

var lost = []string{"lost"}

var modes = []Mode{
	{"reference", "A fenced transaction log", "", nil,
		design{}},
	{"business-table", "A fenced state column in the orders table", "", nil,
		design{fencesOrders: true}},
	{"outbox", "An outbox table, relayed as plain messages", "", nil,
		design{plain: throughOutbox, relays: true}},
	{"orderly", "An orderly consumer alone: order rests on the message group", "", nil,
		design{trustsQueue: true}},

	{"null-is-rollback", "The textbook listener: no row, so rollback", "release", lost,
		design{policy: flawed.NullIsRollback}},
	{"error-is-rollback", "A database error means rollback", "release", lost,
		design{policy: flawed.ErrorIsRollback}},
	{"commit-first", "Answers commit before MySQL has committed", "release", []string{"dirty", "phantom"},
		design{commitsFirst: true}},
	{"send-before-commit", "A plain message, then the transaction", "release", []string{"dirty", "phantom"},
		design{plain: sendBeforeCommit}},
	{"send-after-commit", "The transaction, then a plain message", "release", lost,
		design{plain: sendAfterCommit}},
	{"deleted-row", "Checks an order row that is deleted later", "release", lost,
		design{policy: flawed.DeletedRow, deletes: true}},
	{"no-dedupe", "The consumer trusts single delivery", "release", []string{"double-apply"},
		design{noInbox: true}},
	{"always-unknown", "Never decides a check-back", "release", []string{"lost", "stuck"},
		design{policy: flawed.AlwaysUnknown}},
	{"in-memory", "The evidence dies with the process", "crash", lost,
		design{policy: flawed.InMemory, remembers: true}},
	{"idle-producer", "Unknown to the broker until it sends", "idle-restart", lost,
		design{lazy: true}},
	{"replica-read", "Checks a replica", "stale-replica", lost,
		design{policy: flawed.ReplicaRead}},
	{"check-then-close", "Reads, then closes with no condition", "timeouts", []string{"bad-transition"},
		design{machine: flawed.CheckThenClose}},
	{"seconds-as-millis", "The wrong unit for the due time", "timeouts", []string{"early"},
		design{dueInSeconds: true}},
	{"thread-pool", "Hands ordered messages to a pool", "ordering", []string{"out-of-order"},
		design{trustsQueue: true, pooled: true}},
	{"no-selector", "A sharding key without a queue selector", "ordering", []string{"out-of-order"},
		design{trustsQueue: true, noSelector: true}},
	{"retry-later", "ConsumeRetryLater in an orderly consumer", "ordering", []string{"lost", "out-of-order"},
		design{trustsQueue: true, retriesLater: true}},
}

// Modes lists the built-in targets, the correct ones first.
func Modes() []Mode {
	list := slices.Clone(modes)
	for i := range list {
		list[i].Breaks = slices.Clone(list[i].Breaks)
	}
	return list
}

func findMode(name string) (Mode, bool) {
	i := slices.IndexFunc(modes, func(m Mode) bool { return m.Name == name })
	if i < 0 {
		return Mode{}, false
	}
	return modes[i], true
}
