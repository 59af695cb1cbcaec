package ledger

import (
	"fmt"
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

// Shortfall is the first declared step that the traced operation has not taken.
type Shortfall struct {
	Text string
	// Elsewhere is set if the id appeared in another place of the same sort,
	// which suggests that the target file is wrong and waiting will not help.
	Elsewhere bool
}

// Shortfall returns nil once a traced operation has taken every step of the
// first declared messages.
func (l *Ledger) Shortfall(id string, declared int) *Shortfall {
	l.mu.Lock()
	defer l.mu.Unlock()
	op := l.ops[id]
	for i, spec := range l.Messages[:declared] {
		switch m := op.firstVersion(i); {
		case spec.Commit != nil && op.messages[i].committed == 0:
			return shortfall(noRow(spec.Commit), l.trace.Columns(id))
		case !m.tapped && m.delivered:
			return &Shortfall{"its message reached topic `" + spec.Topic + "` without passing the tap: give the service {namesrv}, and a client that speaks the remoting protocol", true}
		case !m.tapped:
			return shortfall(fmt.Sprintf("no message on topic `%s` has this id in `%s`", spec.Topic, spec.ID), l.trace.Topics(id))
		case spec.Kind == scenario.Ordered && m.version == 0:
			return &Shortfall{fmt.Sprintf("its message on topic `%s` has no number above 0 as %s", spec.Topic, spec.Version), true}
		case spec.GroupKey != nil && l.ungrouped:
			return &Shortfall{fmt.Sprintf("its message on topic `%s` has nothing as %s", spec.Topic, spec.GroupKey), true}
		case spec.Kind == scenario.Delayed && m.sent: // it may be long until it is due
		case !m.delivered:
			return &Shortfall{Text: "its message was sent, but never appeared in topic `" + spec.Topic + "`"}
		case (m.halves > 0) != (spec.Kind == scenario.Transactional):
			return &Shortfall{fmt.Sprintf("its message on topic `%s` is not of the declared kind, %s", spec.Topic, spec.Kind), true}
		case l.firstUnapplied(m) != nil:
			consumer := l.firstUnapplied(m)
			s := shortfall(fmt.Sprintf("for consumer group `%s`, %s", consumer.Group, noRow(&consumer.Effect)), l.trace.Columns(id))
			s.Elsewhere = false // the producer's rows are among them, and a consumer can take long to start
			return s
		}
	}
	if s := l.State; s != nil && op.state == "" {
		return shortfall(fmt.Sprintf("no row with this id in `%s.%s` has a state in `%s`", s.Table, s.ID, s.Column), l.trace.Columns(id))
	}
	return nil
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
	return &Shortfall{text + "; it appeared in " + strings.Join(places, ", "), true}
}
