package history

import "strconv"

var (
	kindNames = []string{
		Run: "run", Invoke: "invoke", Half: "half", End: "end", Answer: "answer", Check: "check",
		Discard: "discard", Local: "local", Send: "send", Deliver: "deliver", Apply: "apply",
		Skip: "skip", Transition: "transition", Fault: "fault", Settled: "settled", Reply: "reply",
		Hit: "hit", Revive: "revive", Registered: "registered", Untested: "untested", Doubt: "doubt",
	}
	decisionNames = []string{Unknown: "unknown", Commit: "commit", Rollback: "rollback"}
	outcomeNames  = []string{Committed: "committed", RolledBack: "rolled_back"}
)

// String is the kind as files spell it.
func (k Kind) String() string { return nameOf(kindNames, uint8(k)) }

// String is the decision as files spell it.
func (d Decision) String() string { return nameOf(decisionNames, uint8(d)) }

// String is the outcome as files spell it.
func (o Outcome) String() string { return nameOf(outcomeNames, uint8(o)) }

func nameOf(names []string, i uint8) string {
	if int(i) < len(names) && names[i] != "" {
		return names[i]
	}
	return "invalid(" + strconv.Itoa(int(i)) + ")"
}

// HasID reports whether events of this kind are about one business key.
func (k Kind) HasID() bool {
	const kinds = 1<<Invoke | 1<<Half | 1<<End | 1<<Answer | 1<<Check | 1<<Discard | 1<<Local |
		1<<Send | 1<<Deliver | 1<<Apply | 1<<Transition | 1<<Reply | 1<<Hit | 1<<Revive
	return uint64(kinds)>>k&1 != 0
}
