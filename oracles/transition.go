package oracles

import (
	"cmp"
	"slices"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
)

// machine is the state machine of orders. States are in lower case.
type machine struct {
	// active is set if the history follows orders at all. Only then is a timer
	// an order's timer.
	active bool
	// creations is set if the history shows orders being created. A timer alone
	// then proves no order: it may have been set for a request that failed.
	creations bool
	edges     []edge
	final     []name
	closed    name
	// leads caches, for a state, those that can be reached from it.
	leads   map[name][]name
	changes map[edge]int
}

type edge struct{ from, to name }

var defaultTransitions = [][2]string{{"unpaid", "paid"}, {"unpaid", "closed"}, {"paid", "refunded"}}

func (t *trial) buildMachine() {
	transitions, final := t.header.Transitions, t.header.FinalStates
	if !t.saw(history.Transition) && len(transitions)+len(final) == 0 {
		return
	}
	if len(transitions) == 0 {
		transitions = defaultTransitions
	}
	m := &t.machine
	m.active, m.closed, m.changes = true, t.state(cmp.Or(t.header.ClosedState, "closed")), map[edge]int{}
	for i := range t.details.len() {
		d := t.details.at(i)
		m.creations = m.creations || d.from == 0 && d.to != 0
	}
	for _, pair := range transitions {
		m.edges = append(m.edges, edge{t.state(pair[0]), t.state(pair[1])})
		if len(final) == 0 {
			m.final = append(m.final, t.state(pair[1]))
		}
	}
	for _, state := range final {
		m.final = append(m.final, t.state(state))
	}
}

// reaches reports whether any number of transitions, or none, lead from a to b.
func (m *machine) reaches(a, b name) bool {
	if a == b {
		return true
	}
	states, ok := m.leads[a]
	if !ok {
		states = []name{a}
		for i := 0; i < len(states); i++ {
			for _, e := range m.edges {
				if e.from == states[i] && !slices.Contains(states, e.to) {
					states = append(states, e.to)
				}
			}
		}
		put(&m.leads, a, states)
	}
	return slices.Contains(states, b)
}

// change is one transition of one order. One from no state creates the order.
type change struct {
	edge
	at stamp
}

func (t *trial) judgeTransitions(facts []fact) {
	if !t.machine.active {
		return
	}
	var few [4]change
	changes := few[:0]
	for i := range facts {
		d := t.detail(&facts[i])
		changes = append(changes, change{edge{d.from, d.to}, t.stamp(&facts[i])})
		t.machine.changes[edge{d.from, d.to}]++
	}
	t.measureChanges(changes)
	if cause := t.whyIllegal(changes); cause != "" {
		t.broke(BadTransition, 0, cause)
		return
	}
	state, joined := follow(changes)
	exists := len(changes) > 0 || t.op.fate.committed || !t.machine.creations && !t.op.fate.rolledBack && !t.op.burst
	switch {
	case !joined:
		t.overdue(BadTransition, 0, "the order left a state that it was not in")
	case t.op.timerFired && exists && !slices.Contains(t.machine.final, state):
		t.overdue(BadTransition, 0, "the order's timer fired, but it reached no final state")
	}
}

// measureChanges notes when the order was closed, and who won if it was raced for.
func (t *trial) measureChanges(changes []change) {
	if i := slices.IndexFunc(changes, func(c change) bool { return c.to == t.machine.closed }); i >= 0 {
		t.op.timerEffect = changes[i].at.t
	}
	raced := slices.ContainsFunc(t.op.hits, func(hit word) bool { return slices.Contains(raceFaults, string(t.words.bytes(uint32(hit)))) })
	if i := slices.IndexFunc(changes, func(c change) bool { return c.from != 0 }); raced && i >= 0 {
		state := t.text(changes[i].to)
		put(&t.report.Races, state, t.report.Races[state]+1)
	}
}

var raceFaults = faults.Races.Names()

// neighbours is how many earlier changes each one is held against. One would
// do if no two were ever too close in time to be ordered.
const neighbours = 8

// whyIllegal finds what no further event could excuse.
func (t *trial) whyIllegal(changes []change) string {
	m := &t.machine
	for i, c := range changes {
		if c.from != 0 && !slices.Contains(m.edges, c.edge) {
			return "the order went " + t.describeEdge(c.edge) + ", which its state machine does not allow"
		}
		if c.to == m.closed && t.op.due != never && c.at.t+t.clockError < t.expiry() {
			return "the order was closed before it was due"
		}
		for _, b := range changes[max(0, i-neighbours):i] {
			if !m.reaches(b.to, c.from) && (b.at.surelyBefore(c.at, t.clockError) || !m.reaches(c.to, b.from)) {
				return "the order went " + t.describeEdge(b.edge) + " and then " + t.describeEdge(c.edge) + ": an update did not check the state it replaced"
			}
		}
	}
	return ""
}

// expiry is when the order may be closed. A timer that was sent late falls due
// after that, and something else, such as a sweep, may rightly close it first.
func (t *trial) expiry() history.Time {
	if after := min(t.header.CloseAfterMS, 1e12); after > 0 && t.op.invoked {
		return min(t.op.due, t.op.from+history.Time(after*1000))
	}
	return t.op.due
}

func (t *trial) describeEdge(e edge) string {
	if e.from == 0 {
		return "into " + t.text(e.to)
	}
	return "from " + t.text(e.from) + " to " + t.text(e.to)
}

// follow returns the state in which the changes leave an order, and whether
// they can be one path. It counts ways in and out, so ties in time do not matter.
func follow(changes []change) (state name, joined bool) {
	if len(changes) == 0 {
		return 0, true
	}
	balance := make(map[name]int)
	for _, c := range changes {
		balance[c.from]--
		balance[c.to]++
	}
	state, ends := changes[len(changes)-1].to, 0
	for s, n := range balance {
		if n > 0 {
			state, ends = s, ends+n
		}
	}
	return state, ends <= 1
}
