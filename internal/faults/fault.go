// Package faults names what can go wrong, as plain data: per-message faults,
// the plans that combine them, and outages. Real runs and the simulation both
// act on these definitions, so the effect stated in the table is the contract.
package faults

import (
	"fmt"
	"strings"
)

// The per-message faults. Each is a Plan of one.
//
// A check-back "has had its chance" once the service has answered one for the
// message, whatever becomes of the answer, or has left one unanswered for a
// second. A message with no undecided half has its chance after one second.
const (
	DropHalfReply Plan = 1 << iota
	HoldBegin
	HoldCommit
	FailCommit
	LoseCommitReply
	DropEnd
	DelayEnd
	DuplicateEnd
	DropCheck
	FailCheckQuery
	DropAnswer
	DelayAnswer
	DuplicateAnswer
	FailApply
	SlowApply
	Redeliver
	PayFirst
	CloseFirst
	ChangeGroup
)

// Families of faults.
const (
	// Holds keep one of the service's database connections busy for seconds.
	Holds = HoldBegin | HoldCommit
	// OnCheck need a check-back to act on.
	OnCheck = DropCheck | FailCheckQuery | DropAnswer | DelayAnswer | DuplicateAnswer
	// OnHalf need a transactional message.
	OnHalf = DropHalfReply | HoldBegin | onEnd | OnCheck
	// OnApply need a consumer.
	OnApply = FailApply | SlowApply | Redeliver
	// Races need a delayed message, an order's state, and a second step that changes it.
	Races = PayFirst | CloseFirst
	// Transactional are those that one transactional message can meet.
	Transactional = All &^ (Races | ChangeGroup)

	onEnd = DropEnd | DelayEnd | DuplicateEnd
	// provoking make the broker check back, however the service is written.
	provoking = DropHalfReply | Holds | DropEnd | DelayEnd
)

// table is in the order of the constants, which is the order of a message's life.
var table = [...]struct {
	name, effect string
	excludes     Plan // earlier faults that leave this one nothing to act on
}{
	{"drop-half-reply", "the broker stores the first half, but its reply is lost", 0},
	{"hold-begin", "the transaction's first statement with the id waits until a check-back has had its chance", 0},
	{"hold-commit", "COMMIT waits until a check-back has had its chance", 0},
	{"fail-commit", "the transaction is rolled back and COMMIT returns an error", 0},
	{"lose-commit-reply", "MySQL commits, but the connection is cut before the reply", FailCommit},
	{"drop-end", "the producer's own decision never reaches the broker", 0},
	{"delay-end", "the producer's own decision waits until a check-back has had its chance", DropEnd},
	{"duplicate-end", "the producer's own decision reaches the broker twice", DropEnd},
	{"drop-check", "the first check-back never reaches the service", 0},
	{"fail-check-query", "queries with the id fail during the first check-back that reaches the service", 0},
	{"drop-answer", "the first answer to a check-back never reaches the broker", 0},
	{"delay-answer", "the first answer waits until the broker checks again", DropAnswer},
	{"duplicate-answer", "every answer that reaches the broker does so twice", 0},
	{"fail-apply", "the consumer's first COMMIT is rolled back and returns an error", 0},
	{"slow-apply", "the consumer's first COMMIT waits half a second", 0},
	{"redeliver", "the consumer gets the message again after it has applied it", 0},
	{"pay-first", "the second step races the timer's handler for the order's row, and writes first", 0},
	{"close-first", "the second step races the timer's handler for the order's row, and writes last", PayFirst},
	{"change-group", "the later steps name another message group than the first", 0},
}

// All is the set of every per-message fault.
const All = Plan(1<<len(table) - 1)

// Effect says in plain words what the plan's faults do.
func (p Plan) Effect() string {
	var effects []string
	for f := range p.Each() {
		effects = append(effects, table[f.index()].effect)
	}
	return strings.Join(effects, "; ")
}

func parseFault(name string) (Plan, error) {
	for i, row := range table {
		if strings.EqualFold(row.name, name) {
			return 1 << i, nil
		}
	}
	return 0, fmt.Errorf("unknown fault %q; the faults are %s", name, strings.Join(All.Names(), ", "))
}
