package flawed

import "github.com/checkback/checkback/targets"

// OrderMachine is an order state machine with one mistake.
type OrderMachine struct {
	Name    string
	Mistake string
	Step    targets.OrderMachine
}

// OrderMachines lists the flawed order state machines.
func OrderMachines() []OrderMachine {
	return []OrderMachine{
		{"check-then-close", "reads, then closes with no condition", CheckThenClose},
		{"check-then-pay", "reads, then takes payment with no condition", CheckThenPay},
		{"close-paid", "a timeout closes an order even if it is paid", ClosePaid},
		{"reopen-closed", "a late payment revives a closed order", ReopenClosed},
		{"refund-unpaid", "refunds an order that was never paid", RefundUnpaid},
		{"never-close", "acknowledges the timeout and leaves the order open", NeverClose},
	}
}

// CheckThenClose overwrites a payment that commits between its read and its update.
func CheckThenClose(read targets.Order, action targets.OrderAction, now int64) (targets.OrderUpdate, targets.OrderVerdict) {
	return unconditional(targets.Expire, read, action, now)
}

// CheckThenPay overwrites a close that commits between its read and its update.
func CheckThenPay(read targets.Order, action targets.OrderAction, now int64) (targets.OrderUpdate, targets.OrderVerdict) {
	return unconditional(targets.Pay, read, action, now)
}

func unconditional(careless targets.OrderAction, read targets.Order, action targets.OrderAction, now int64) (targets.OrderUpdate, targets.OrderVerdict) {
	update, verdict := targets.StepOrder(read, action, now)
	if action == careless {
		update = targets.OrderUpdate{To: update.To}
	}
	return update, verdict
}

// ClosePaid guards against races, but forgets that a paid order's timer fires too.
func ClosePaid(read targets.Order, action targets.OrderAction, now int64) (targets.OrderUpdate, targets.OrderVerdict) {
	if action == targets.Expire && read.State == targets.Paid {
		return move(read, targets.Closed)
	}
	return targets.StepOrder(read, action, now)
}

// ReopenClosed takes payment for an order whose stock is already released.
func ReopenClosed(read targets.Order, action targets.OrderAction, now int64) (targets.OrderUpdate, targets.OrderVerdict) {
	if action == targets.Pay && read.State == targets.Closed {
		return move(read, targets.Paid)
	}
	return targets.StepOrder(read, action, now)
}

// RefundUnpaid trusts that a refund is only ever asked for after a payment.
func RefundUnpaid(read targets.Order, action targets.OrderAction, now int64) (targets.OrderUpdate, targets.OrderVerdict) {
	if action == targets.Refund && read.State == targets.Unpaid {
		return move(read, targets.Refunded)
	}
	return targets.StepOrder(read, action, now)
}

// NeverClose ignores timeouts.
func NeverClose(read targets.Order, action targets.OrderAction, now int64) (targets.OrderUpdate, targets.OrderVerdict) {
	if action == targets.Expire {
		return targets.OrderUpdate{}, targets.Ignore
	}
	return targets.StepOrder(read, action, now)
}

func move(read targets.Order, to targets.OrderState) (targets.OrderUpdate, targets.OrderVerdict) {
	return targets.OrderUpdate{From: read.State, Version: read.Version, To: to}, targets.Update
}
