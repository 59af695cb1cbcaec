package listener

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/checkback/checkback/props/internal/suite"
)

const orderCount = 2

type action uint8

const (
	send   action = iota // up to the stored half
	begin                // up to COMMIT
	commit               // to the end of the send
	check
	restart
)

// fate is what an order's transaction meets.
type fate uint8

const (
	commits fate = iota
	writeFails
	commitFails
	replyLost
)

// trouble is what a check-back meets.
type trouble uint8

const (
	untroubled trouble = iota
	queriesFail
	laterQueriesFail
	databaseDown
	overtaken
)

var (
	fates    = [...]string{"", "; its write will fail", "; its COMMIT will fail", "; the reply to its COMMIT will be lost"}
	troubles = [...]string{
		"",
		", and its queries fail",
		", and its queries fail after the first",
		", while MySQL is down",
		", and the transaction ends between its first two queries",
	}
)

// step is one thing that happens. One that does not apply, such as a check-back
// for an order not yet sent, is passed over.
type step struct {
	action  action
	order   int
	fate    fate    // of send
	trouble trouble // of check
	late    bool    // of check: it is the broker's last, minutes after the half
}

func orderName(i int) string { return fmt.Sprintf("order %c", 'A'+i) }

func (s step) String() string {
	name := orderName(s.order)
	switch s.action {
	case send:
		return "the broker stores the half of " + name + fates[s.fate]
	case begin:
		return "the transaction of " + name + " runs up to its COMMIT"
	case commit:
		return "the transaction of " + name + " runs to its end"
	case check:
		if s.late {
			name += ", for the last time, minutes after its half"
		}
		return "the broker checks back on " + name + troubles[s.trouble]
	default:
		return "the process is killed and started again"
	}
}

func (s step) simpler() (simpler []step) {
	for _, other := range []step{
		{s.action, s.order, commits, s.trouble, s.late},
		{s.action, s.order, s.fate, untroubled, s.late},
		{s.action, s.order, s.fate, s.trouble, false},
	} {
		if other != s {
			simpler = append(simpler, other)
		}
	}
	return simpler
}

// draw makes a plan whose steps all apply, unless a fault or a restart ends a
// transaction early. Each may meet check-backs at each of its stages, and the
// two orders take turns at random.
func draw(t *rapid.T) suite.Plan[struct{}, step] {
	var lives [orderCount][]step
	for i := range lives {
		lives[i] = drawLife(t, i)
	}
	var steps []step
	for len(lives[0])+len(lives[1]) > 0 {
		i := rapid.IntRange(0, orderCount-1).Draw(t, "order")
		if len(lives[i]) == 0 {
			i = 1 - i
		}
		steps, lives[i] = append(steps, lives[i][0]), lives[i][1:]
	}
	if rapid.Bool().Draw(t, "restarts") {
		steps = slices.Insert(steps, len(steps)-rapid.IntRange(0, len(steps)-1).Draw(t, "after the restart"), step{action: restart})
	}
	return suite.Plan[struct{}, step]{Steps: steps}
}

func drawLife(t *rapid.T, order int) (life []step) {
	for _, a := range []action{send, begin, commit} {
		s := step{action: a, order: order}
		if a == send {
			s.fate = rapid.SampledFrom([]fate{commits, replyLost, commitFails, writeFails}).Draw(t, "fate")
		}
		life = append(life, s)
		// A sound check-back before the transaction fences it, and little happens after that.
		counts := []int{1, 0, 2}
		if a == send {
			counts = []int{0, 0, 1}
		}
		for range rapid.SampledFrom(counts).Draw(t, "check-backs") {
			life = append(life, step{
				action:  check,
				order:   order,
				trouble: rapid.SampledFrom([]trouble{untroubled, overtaken, laterQueriesFail, queriesFail, databaseDown}).Draw(t, "trouble"),
				late:    rapid.Bool().Draw(t, "late"),
			})
		}
	}
	return life
}
