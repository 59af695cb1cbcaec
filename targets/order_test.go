package targets_test

import (
	"fmt"
	"testing"

	"github.com/checkback/checkback/targets"
)

func TestStepOrder(t *testing.T) {
	const due = 100
	type input struct {
		state  targets.OrderState
		action targets.OrderAction
		now    int64
	}
	moves := map[input]targets.OrderState{
		{targets.Unpaid, targets.Pay, due - 1}:  targets.Paid,
		{targets.Unpaid, targets.Pay, due}:      targets.Paid,
		{targets.Unpaid, targets.Expire, due}:   targets.Closed,
		{targets.Paid, targets.Refund, due - 1}: targets.Refunded,
		{targets.Paid, targets.Refund, due}:     targets.Refunded,
	}
	for _, state := range []targets.OrderState{targets.Unpaid, targets.Paid, targets.Closed, targets.Refunded} {
		for _, action := range []targets.OrderAction{0, targets.Pay, targets.Expire, targets.Refund} {
			for _, now := range []int64{due - 1, due} {
				in := input{state, action, now}
				wantUpdate, want := targets.OrderUpdate{}, targets.Ignore
				if to, ok := moves[in]; ok {
					wantUpdate, want = targets.OrderUpdate{From: state, To: to, Version: 7}, targets.Update
				} else if in == (input{targets.Unpaid, targets.Expire, due - 1}) {
					want = targets.NotYet
				}
				if update, got := targets.StepOrder(targets.Order{State: state, Version: 7, Due: due}, action, now); got != want || update != wantUpdate {
					t.Errorf("%v: got %v %+v, want %v %+v", in, got, update, want, wantUpdate)
				}
			}
		}
	}
}

func TestOrderUpdateChecksEachCondition(t *testing.T) {
	row := targets.Order{State: targets.Paid, Version: 2}
	for update, want := range map[targets.OrderUpdate]bool{
		{From: targets.Paid, Version: 2}:   true,
		{From: targets.Paid, Version: 1}:   false,
		{From: targets.Unpaid, Version: 2}: false,
		{}:                                 true,
	} {
		if next, matched := update.Apply(row); matched != want || (next == row) == want {
			t.Errorf("%+v: got %+v, %v", update, next, matched)
		}
	}
}

// Payment and the timeout both read an unpaid order. Only the first update matches.
func ExampleStepOrder() {
	row := targets.NewOrder(1000)
	pay, _ := targets.StepOrder(row, targets.Pay, 1000)
	expire, _ := targets.StepOrder(row, targets.Expire, 1000)

	row, paid := pay.Apply(row)
	row, closed := expire.Apply(row)
	fmt.Println(paid, closed, row.State, row.Version)
	// Output: true false paid 2
}
