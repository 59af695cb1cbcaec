package targets

// OrderState is where an order stands. The values are those of a history's
// transition events.
type OrderState string

// The states. An order moves from Unpaid to Paid or Closed, and from Paid to Refunded.
const (
	Unpaid   OrderState = "unpaid"
	Paid     OrderState = "paid"
	Closed   OrderState = "closed"
	Refunded OrderState = "refunded"
)

// Order is the part of an order's row that its state machine reads.
type Order struct {
	State   OrderState
	Version uint64 // 1 at creation, and one more with each change
	Due     int64  // when it expires if unpaid, in milliseconds since the epoch
}

// NewOrder returns an unpaid order that expires at due.
func NewOrder(due int64) Order { return Order{State: Unpaid, Version: 1, Due: due} }

// OrderAction is something that may happen to an order.
type OrderAction uint8

// The actions.
const (
	Pay    OrderAction = iota + 1
	Expire             // the order's timer message arrived
	Refund
)

// String returns "payment", "timeout" or "refund".
func (a OrderAction) String() string {
	switch a {
	case Pay:
		return "payment"
	case Expire:
		return "timeout"
	case Refund:
		return "refund"
	default:
		return "no action"
	}
}

// OrderVerdict says what to do about an action.
type OrderVerdict uint8

// The verdicts.
const (
	// Ignore means that the action does not apply, as with a repeated timeout,
	// or one for a paid order. Change no row, and acknowledge.
	Ignore OrderVerdict = iota
	// Update means run the OrderUpdate. If it matches no row, another writer
	// won: read the order and ask again.
	Update
	// NotYet means that the order has not expired. Do not acknowledge its timer.
	NotYet
)

// String returns "update", "not yet" or "ignore".
func (v OrderVerdict) String() string {
	switch v {
	case Update:
		return "update"
	case NotYet:
		return "not yet"
	default:
		return "ignore"
	}
}

// OrderUpdate is a conditional update:
//
//	UPDATE orders SET state = To, version = version + 1
//	WHERE id = ? AND state = From AND version = Version
//
// An empty From or a zero Version leaves that condition out.
type OrderUpdate struct {
	From, To OrderState
	Version  uint64
}

// Apply does to a row in memory what the statement does in a database, and
// reports whether it matched.
func (u OrderUpdate) Apply(row Order) (Order, bool) {
	if u.From != "" && u.From != row.State || u.Version != 0 && u.Version != row.Version {
		return row, false
	}
	row.State = u.To
	row.Version++
	return row, true
}

// OrderMachine decides what an action does to an order as it was read, with no
// lock. The row may change before the update runs. now is in the unit of Order.Due.
type OrderMachine func(read Order, action OrderAction, now int64) (OrderUpdate, OrderVerdict)

// StepOrder is the reference OrderMachine. Only an expired order closes, and an
// order can be paid until it is closed. Every update demands the state and the
// version that were read, so of two racing writers exactly one succeeds.
func StepOrder(read Order, action OrderAction, now int64) (OrderUpdate, OrderVerdict) {
	update := OrderUpdate{From: read.State, Version: read.Version}
	switch {
	case action == Pay && read.State == Unpaid:
		update.To = Paid
	case action == Refund && read.State == Paid:
		update.To = Refunded
	case action == Expire && read.State == Unpaid && now < read.Due:
		return OrderUpdate{}, NotYet
	case action == Expire && read.State == Unpaid:
		update.To = Closed
	default:
		return OrderUpdate{}, Ignore
	}
	return update, Update
}
