package props

import (
	"strings"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/sim"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/props/internal/suite"
)

// situation is a set of things that a case ran into.
type situation uint32

const (
	checkBeforeTx situation = 1 << iota
	checkAfterCommit
	checkAfterRollback
	answeredUnknown
	retriedHalf
	lateDecision
	failedQuery
	exhaustedHalf
	exhaustedCommit
	orderPaid
	orderClosed
	orderRefunded
	timerRepeated
	versionSkipped
	groupChanged
	regionsClash
	twoBlindWriters
	failedApply
	serviceKilled
	brokerKilled
	anyMessage
)

var situations = []struct {
	situation
	theme
	label string
}{
	{checkBeforeTx, transactions, "a check-back before the transaction ended"},
	{checkAfterCommit, transactions, "a check-back after a commit"},
	{checkAfterRollback, transactions, "a check-back after a rollback"},
	{answeredUnknown, transactions, "an unknown answer"},
	{retriedHalf, transactions, "two halves for one order"},
	{lateDecision, transactions, "a late decision"},
	{failedQuery, transactions, "a failed query in a check-back"},
	{exhaustedHalf, transactions, "an exhausted half"},
	{exhaustedCommit, transactions, "a commit lost to a spent check budget"},
	{orderPaid, timeouts, "an order paid"},
	{orderClosed, timeouts, "an order closed"},
	{orderRefunded, timeouts, "an order refunded"},
	{timerRepeated, timeouts, "a timer received twice"},
	{versionSkipped, ordering, "a gap given up"},
	{groupChanged, ordering, "a group key changed midway"},
	{regionsClash, ordering, "two regions that wrote one version"},
	{twoBlindWriters, ordering, "two regions and no versions"},
	{failedApply, everything, "a failed apply"},
	{serviceKilled, everything, "a killed service"},
	{brokerKilled, everything, "a killed broker"},
}

const coverDuplicate = "a duplicate delivery"

func (th theme) labels() []string {
	var labels []string
	for _, row := range situations {
		if row.theme&th != 0 {
			labels = append(labels, row.label)
		}
	}
	return append(labels, coverDuplicate)
}

func (s situation) has(some situation) bool { return s&some != 0 }

func (s situation) cover(c *suite.Case, th theme, report *oracles.Report) {
	for _, row := range situations {
		c.CoverIf(row.theme&th != 0 && s.has(row.situation), row.label)
	}
	c.CoverIf(report.Counts.Duplicates > 0, coverDuplicate)
}

// judge compares the oracles' report with what is right for a correct service
// in this situation. That is a pass, unless the case itself broke a premise.
func (o *flowObserver) judge(report *oracles.Report, tightBudget bool) *suite.Violation {
	s, lost := o.seen, report.Violations[oracles.Lost]
	outOfChecks := tightBudget && s.has(exhaustedHalf)
	noPremise := s.has(groupChanged | twoBlindWriters)
	excused := map[oracles.Invariant]bool{
		oracles.Lost:         outOfChecks && lost <= o.discardedCommits,
		oracles.Stuck:        outOfChecks,
		oracles.VersionClash: s.has(regionsClash),
		// One group can then get a region's version 1 after the other's version 2.
		oracles.OutOfOrder: s.has(regionsClash) && s.has(groupChanged),
	}
	detail := func() string { return strings.Join(reasons(report), "\n") }
	for _, inv := range oracles.Invariants() {
		if report.Violations[inv] > 0 && !excused[inv] {
			return suite.Broke(flowPromise(inv), "%s", detail())
		}
	}

	const honest = "the oracles report what the case did"
	switch {
	case lost < o.discardedCommits:
		return suite.Broke(honest, "a committed half was discarded, but does not count as lost\n%s", detail())
	case s.has(regionsClash) && report.Violations[oracles.VersionClash] == 0:
		return suite.Broke(honest, "two regions wrote one version, but there is no version-clash\n%s", detail())
	case noPremise && len(report.Missing) == 0:
		return suite.Broke(honest, "the premise of order is missing, but the report does not say so\n%s", detail())
	case !noPremise && s.has(anyMessage) && len(report.Missing) > 0:
		return suite.Broke(honest, "all evidence is in, but the report misses some\n%s", detail())
	}
	return nil
}

func flowPromise(inv oracles.Invariant) string { return string(inv) + " (" + inv.Meaning() + ")" }

// flowObserver finds the situations in a simulated history, which is in order.
type flowObserver struct {
	seen     situation
	orders   map[string]*orderSeen
	firstBy  map[string]*history.Event // the first send of each entity
	versions map[string]uint64         // the highest that was sent

	discardedCommits int // orders that committed, and were discarded and never delivered
}

type orderSeen struct {
	outcome            history.Outcome
	discarded, visible bool
	timers             int
}

func observe(events []history.Event) *flowObserver {
	o := &flowObserver{orders: map[string]*orderSeen{}, firstBy: map[string]*history.Event{}, versions: map[string]uint64{}}
	for i := range events {
		switch e := &events[i]; {
		case e.Kind == history.Send && e.Topic == sim.EventsTopic:
			o.send(e)
		case e.Topic == sim.OrdersTopic || e.Topic == sim.TimeoutsTopic:
			o.order(e)
		}
		o.event(&events[i])
	}
	for _, order := range o.orders {
		if order.outcome == history.Committed && order.discarded && !order.visible {
			o.seen |= exhaustedCommit
			o.discardedCommits++
		}
	}
	return o
}

func (o *flowObserver) mark(s situation, reached bool) {
	if reached {
		o.seen |= s
	}
}

func (o *flowObserver) event(e *history.Event) {
	switch e.Kind {
	case history.Half, history.Send:
		o.seen |= anyMessage
		o.mark(retriedHalf, e.Half == "2")
	case history.End, history.Answer:
		o.mark(answeredUnknown, e.Kind == history.Answer && e.Decision == history.Unknown)
		o.mark(lateDecision, e.Delay > 0)
	case history.Hit:
		o.mark(failedQuery, e.Name == faults.FailCheckQuery.String())
		o.mark(failedApply, e.Name == faults.FailApply.String())
	case history.Transition:
		o.mark(orderPaid, e.To == "paid")
		o.mark(orderClosed, e.To == "closed")
		o.mark(orderRefunded, e.To == "refunded")
	case history.Skip:
		o.seen |= versionSkipped
	case history.Fault:
		o.mark(serviceKilled, e.Name == string(faults.KillService))
		o.mark(brokerKilled, e.Name == string(faults.KillBroker))
	}
}

func (o *flowObserver) order(e *history.Event) {
	order := o.orders[e.ID]
	if order == nil {
		order = &orderSeen{}
		o.orders[e.ID] = order
	}
	switch {
	case e.Kind == history.Local:
		order.outcome = e.Outcome
	case e.Kind == history.Check && !e.Dropped:
		o.mark(checkBeforeTx, order.outcome == 0)
		o.mark(checkAfterCommit, order.outcome == history.Committed)
		o.mark(checkAfterRollback, order.outcome == history.RolledBack)
	case e.Kind == history.Discard:
		o.seen |= exhaustedHalf
		order.discarded = true
	case e.Kind == history.Deliver && e.Topic == sim.OrdersTopic:
		order.visible = true
	case e.Kind == history.Deliver && e.Consumer != "":
		order.timers++
		o.mark(timerRepeated, order.timers > 1)
	}
}

func (o *flowObserver) send(e *history.Event) {
	first := o.firstBy[e.Entity]
	if first == nil {
		first, o.firstBy[e.Entity] = e, e
	}
	o.mark(groupChanged, e.Group != first.Group)
	o.mark(twoBlindWriters, e.Version == 0 && e.Producer != first.Producer)
	o.mark(regionsClash, e.Version != 0 && e.Version <= o.versions[e.Entity])
	o.versions[e.Entity] = max(o.versions[e.Entity], e.Version)
}
