package ledger

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/checkback/checkback/internal/binlog"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

type journal []history.Event

func (j *journal) ledger(c Config, ids ...string) *Ledger {
	c.IDs, c.Sink = NewIDs("1"), func(e history.Event) { *j = append(*j, e) }
	l := New(c)
	for _, id := range ids {
		l.Invoke(id, time.Now(), "", false)
	}
	return l
}

// ids lists the ids of the events of one kind.
func (j *journal) ids(kind history.Kind) string {
	var ids []string
	for _, e := range *j {
		if e.Kind == kind {
			ids = append(ids, e.ID)
		}
	}
	return strings.Join(ids, " ")
}

func inserts(table string, ids ...string) (changes []binlog.Change) {
	for _, id := range ids {
		changes = append(changes, binlog.Change{Table: table, Op: binlog.Insert, After: binlog.NewRow("no", id)})
	}
	return changes
}

func withEffect(effect scenario.Row) Config {
	return Config{Messages: []scenario.Message{{Topic: "t", Consumers: []scenario.Consumer{{Group: "g", Effect: effect}}}}}
}

func TestAnEffectOfTwoRowsIsAppliedTwiceWithFour(t *testing.T) {
	var j journal
	l := j.ledger(withEffect(scenario.Row{Table: "entries", ID: "no"}), "a", "b", "c")
	l.Committed(time.Now(), inserts("entries", "a", "a"))
	l.Committed(time.Now(), inserts("Entries", "b", "b", "c", "c", "c", "c", "theirs"))
	if got := j.ids(history.Apply); got != "a b c c" {
		t.Errorf("applied: %s", got)
	}
}

func TestAnUpdateIsProofOnlyWhenItBringsTheValuesAbout(t *testing.T) {
	var j journal
	l := j.ledger(withEffect(scenario.Row{Table: "jobs", ID: "no", Update: true, Where: map[string]string{"state": "done"}}), "a")
	for _, states := range [][2]string{{"new", "busy"}, {"busy", "done"}, {"done", "done"}} {
		l.Committed(time.Now(), []binlog.Change{{Table: "jobs", Op: binlog.Update,
			Before: binlog.NewRow("no", "a", "state", states[0]), After: binlog.NewRow("no", "a", "state", states[1])}})
	}
	if got := j.ids(history.Apply); got != "a" {
		t.Errorf("applied: %s", got)
	}
}

func keyed(id string) *remoting.Message {
	return &remoting.Message{Topic: "t", Properties: remoting.Properties("").With(remoting.PropKeys, id)}
}

func TestATimerIsDueAsIntendedAndItsCommitCountsOnlyIfItIsMissing(t *testing.T) {
	var j journal
	l := j.ledger(Config{Messages: []scenario.Message{{
		Kind: scenario.Delayed, Topic: "t", Delay: time.Hour, Commit: &scenario.Row{Table: "orders", ID: "no"},
	}}}, "set", "unset", "refused")
	m := keyed("set")
	m.Properties = m.Properties.With(remoting.PropTimerAt, fmt.Sprint(time.Now().Add(time.Hour).Unix())) // seconds, not milliseconds
	_, stored := l.Sending("b", m)
	stored(1)
	if due := j[len(j)-1].Due; due != j[0].T.Add(time.Hour) {
		t.Errorf("due %v after the start", due.Sub(j[0].T))
	}
	l.Committed(time.Now(), inserts("orders", "set", "unset"))
	open := l.Open(nil)
	if l.Settle(open); open.Timers != 1 || open.Unsent != 1 || j.ids(history.Local) != "unset" {
		t.Errorf("%+v; local outcomes of %q", open, j.ids(history.Local))
	}
}

func TestIDsThatTheServiceMakesAreMatchedWithRequests(t *testing.T) {
	var j journal
	l := j.ledger(Config{Captured: true, Messages: []scenario.Message{{Topic: "t", Commit: &scenario.Row{Table: "orders", ID: "no"}}}}, "k1", "k2", "k3")
	l.Sending("b", keyed("SO-1"))
	l.Committed(time.Now(), inserts("orders", "SO-12"))
	if got := l.FindIDs([]byte("VALUES('SO-1',SO-123)")); len(got) != 1 || got[0] != "SO-1" {
		t.Errorf("found %q", got)
	}
	l.Replied("k1", 0, errors.New("HTTP 500"))
	if _, err := l.Named("k2", `{"no":"SO-1"}`); err == nil {
		t.Error("an object was taken for an id")
	}
	id, err := l.Named("k2", "SO-1")
	l.Replied(id, 0, err)
	l.Replied("k3", 0, errors.New("HTTP 500"))
	l.Seal()
	if invoked, replied := j.ids(history.Invoke), j.ids(history.Reply); invoked != "SO-1 SO-12 k3" || replied != invoked {
		t.Errorf("invoked %s; replied %s", invoked, replied)
	}
}

func TestAnEffectThatTheRequestItselfWritesIsAMisfit(t *testing.T) {
	var j journal
	c := withEffect(scenario.Row{Table: "stock", ID: "no"})
	c.Messages = append(c.Messages, scenario.Message{Topic: "u", Commit: &scenario.Row{Table: "orders", ID: "no"}})
	l := j.ledger(c, "a")
	l.Trace(true)
	l.Committed(time.Now(), append(inserts("stock", "a"), inserts("orders", "a")...))
	if s := l.Shortfall([]string{"a"}, 2); s == nil || !strings.Contains(s.Text, "narrow it") || j.ids(history.Apply) != "" {
		t.Errorf("got %+v, and applies of %q", s, j.ids(history.Apply))
	}
}
