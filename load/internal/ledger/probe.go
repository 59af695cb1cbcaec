package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/checkback/checkback/load/internal/trace"
	"github.com/checkback/checkback/load/scenario"
)

// Trace starts or stops noting everything that happens, declared or not.
func (l *Ledger) Trace(on bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trace = nil; on {
		l.trace = &trace.Trace{}
	}
}

// Traced lets read see the trace, which holds still meanwhile.
func (l *Ledger) Traced(read func(*trace.Trace)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	read(l.trace)
}

// Shortfall is the first declared step that traced operations have not taken.
type Shortfall struct {
	Text string
	// Elsewhere is set if the id appeared in another place of the same sort,
	// which suggests that the target file is wrong and waiting will not help.
	Elsewhere bool
	// Bypass is set if the service's traffic went around the tap.
	Bypass bool
}

// Shortfall returns nil once each of the first declared messages has taken
// every step, for any one of the traced operations. It tells of the first.
func (l *Ledger) Shortfall(ids []string, declared int) *Shortfall {
	l.mu.Lock()
	defer l.mu.Unlock()
	for spec := range declared {
		if !slices.ContainsFunc(ids, func(id string) bool { return l.messageShortfall(l.ops[id], spec) == nil }) {
			return l.messageShortfall(l.ops[ids[0]], spec)
		}
	}
	s, op := l.State, l.ops[ids[0]]
	switch {
	case s == nil:
	case op.state == "":
		return shortfall(fmt.Sprintf("no row with this id in `%s.%s` has a state in `%s`", s.Table, s.ID, s.Column), l.trace.Columns(op.id))
	case !slices.ContainsFunc(s.Allow, func(pair [2]string) bool {
		return strings.EqualFold(pair[0], op.state) || strings.EqualFold(pair[1], op.state)
	}):
		return misfit("its `%s.%s` is %q, which is in none of the pairs of `allow`", s.Table, s.Column, op.state)
	}
	return nil
}

func (l *Ledger) messageShortfall(op *operation, i int) *Shortfall {
	spec, m := &l.Messages[i], op.firstVersion(i)
	for _, c := range spec.Consumers {
		if l.tooWide[l.effectKey(i, c.Group)] {
			return misfit("the effect of group `%s` also matches a row of `%s` that the request itself wrote; narrow it with `where`", c.Group, c.Effect.Table)
		}
	}
	switch {
	case spec.Commit != nil && op.messages[i].committed == 0:
		return shortfall(noRow(spec.Commit), l.trace.Columns(op.id))
	case !m.tapped && m.delivered:
		return &Shortfall{Elsewhere: true, Bypass: true, Text: "its message reached topic `" + spec.Topic +
			"` without passing the tap: give the service {namesrv}, and a client that speaks the remoting protocol"}
	case !m.tapped:
		return shortfall(fmt.Sprintf("no message on topic `%s` has this id in `%s`", spec.Topic, spec.ID), l.trace.Topics(op.id))
	case spec.Kind == scenario.Ordered && op.messages[i].tapped:
		return misfit("a message on topic `%s` has no number above 0 as `%s`; versions count from 1", spec.Topic, spec.Version)
	case spec.GroupKey != nil && l.ungrouped:
		return misfit("its message on topic `%s` has nothing as `%s`", spec.Topic, spec.GroupKey)
	case spec.Kind == scenario.Delayed && m.sent: // it may be long until it is due
	case !m.delivered:
		return &Shortfall{Text: "its message was sent, but never appeared in topic `" + spec.Topic + "`"}
	case (m.halves > 0) != (spec.Kind == scenario.Transactional):
		return misfit("its message on topic `%s` is not of the declared kind, %s", spec.Topic, spec.Kind)
	case l.firstUnapplied(m) != nil:
		consumer := l.firstUnapplied(m)
		s := shortfall(fmt.Sprintf("for consumer group `%s`, %s", consumer.Group, noRow(&consumer.Effect)), l.trace.Columns(op.id))
		s.Elsewhere = false // the producer's rows are among them, and a consumer can take long to start
		return s
	}
	for _, c := range spec.Consumers {
		if seen := l.pullers[spec.Topic]; len(seen) > 0 && !l.Sharded && !slices.Contains(seen, c.Group) {
			return &Shortfall{Text: fmt.Sprintf("no group `%s` reads topic `%s`; these do: `%s`", c.Group, spec.Topic, strings.Join(seen, "`, `"))}
		}
	}
	return nil
}

func misfit(format string, args ...any) *Shortfall {
	return &Shortfall{Text: fmt.Sprintf(format, args...), Elsewhere: true}
}

func noRow(proof *scenario.Row) string {
	text := fmt.Sprintf("no row with this id was inserted in `%s.%s`", proof.Table, proof.ID)
	if proof.Update {
		text = fmt.Sprintf("no row with this id in `%s.%s` was updated", proof.Table, proof.ID)
	}
	if len(proof.Where) > 0 {
		text += " with the values of `where`"
	}
	return text
}

func shortfall(text string, places []string) *Shortfall {
	if len(places) == 0 {
		return &Shortfall{Text: text}
	}
	return misfit("%s; it appeared in %s", text, strings.Join(places, ", "))
}
