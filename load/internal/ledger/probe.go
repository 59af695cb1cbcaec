package ledger

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/checkback/checkback/internal/binlog"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
)

// probe notes everywhere that one id appears, declared or not, so that a
// mistake in a target file can be told from a bug in the service. Its methods
// do nothing on nil.
type probe struct {
	id              string
	columns, topics []string
	ungrouped       bool // an ordered message had no group key
}

func (p *probe) sawRows(changes []binlog.Change) {
	if p == nil {
		return
	}
	for _, change := range changes {
		for _, column := range change.After.Columns() {
			if value, _ := change.After.Get(column); strings.Contains(value, p.id) {
				p.columns = append(p.columns, fmt.Sprintf("`%s.%s`", change.Table, column))
			}
		}
	}
}

func (p *probe) sawMessage(m *remoting.Message) {
	if p == nil {
		return
	}
	place := "topic `" + m.Topic + "`"
	if tag := m.Properties.Get(remoting.PropTags); tag != "" {
		place += " with tag `" + tag + "`"
	}
	body, _ := m.Payload()
	switch {
	case strings.Contains(m.Properties.Get(remoting.PropKeys), p.id):
		p.topics = append(p.topics, "the keys of a message on "+place)
	case strings.Contains(string(m.Properties), p.id):
		p.topics = append(p.topics, "a property of a message on "+place)
	case bytes.Contains(body, []byte(p.id)):
		p.topics = append(p.topics, "the body of a message on "+place)
	}
}

// Probe starts to trace an operation that is about to begin; "" stops.
func (l *Ledger) Probe(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.probe = nil
	if id != "" {
		l.probe = &probe{id: id}
	}
}

// Shortfall is the first declared step that the traced operation has not taken.
type Shortfall struct {
	Text string
	// Elsewhere is set if the id appeared in another place of the same sort,
	// which suggests that the target file is wrong and waiting will not help.
	Elsewhere bool
}

// Shortfall returns nil once the traced operation has taken every step of the
// first declared messages.
func (l *Ledger) Shortfall(declared int) *Shortfall {
	l.mu.Lock()
	defer l.mu.Unlock()
	op := l.ops[l.probe.id]
	for i, spec := range l.Messages[:declared] {
		switch m := op.firstVersion(i); {
		case spec.Commit != nil && !op.messages[i].committed:
			return shortfall(noRow(spec.Commit), l.probe.columns)
		case !m.tapped && m.delivered:
			return &Shortfall{"its message reached topic `" + spec.Topic + "` without passing the tap: give the service {namesrv}, and a client that speaks the remoting protocol", true}
		case !m.tapped:
			return shortfall(fmt.Sprintf("no message on topic `%s` has this id where the target file looks for it", spec.Topic), l.probe.topics)
		case spec.Kind == scenario.Ordered && m.version == 0:
			return &Shortfall{fmt.Sprintf("its message on topic `%s` has no number above 0 as %s", spec.Topic, spec.Version), true}
		case spec.GroupKey != nil && l.probe.ungrouped:
			return &Shortfall{fmt.Sprintf("its message on topic `%s` has nothing as %s", spec.Topic, spec.GroupKey), true}
		case spec.Kind == scenario.Delayed && m.sent: // it may be long until it is due
		case !m.delivered:
			return &Shortfall{Text: "its message was sent, but never appeared in topic `" + spec.Topic + "`"}
		case (m.halves > 0) != (spec.Kind == scenario.Transactional):
			return &Shortfall{fmt.Sprintf("its message on topic `%s` is not of the declared kind, %s", spec.Topic, spec.Kind), true}
		case l.firstUnapplied(m) != nil:
			consumer := l.firstUnapplied(m)
			s := shortfall(fmt.Sprintf("for consumer group `%s`, %s", consumer.Group, noRow(&consumer.Effect)), l.probe.columns)
			s.Elsewhere = false // the producer's rows are among them, and a consumer can take long to start
			return s
		}
	}
	if s := l.State; s != nil && op.state == "" {
		return shortfall(fmt.Sprintf("no row with this id in `%s.%s` has a state in `%s`", s.Table, s.ID, s.Column), l.probe.columns)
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
	slices.Sort(places)
	return &Shortfall{text + "; it appeared in " + strings.Join(slices.Compact(slices.Clone(places)), ", "), true}
}
