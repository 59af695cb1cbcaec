package trace

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/checkback/checkback/internal/binlog"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
)

func insert(table string, row ...string) binlog.Change {
	return binlog.Change{Table: table, Op: binlog.Insert, After: binlog.NewRow(row...)}
}

// shop is an order with a transactional message, and a timer that closes it.
func shop() *Trace {
	t := &Trace{}
	none := remoting.Properties("")
	created := &remoting.Message{Topic: "events", Body: []byte(`{"order":{"a.b":42}}`), Properties: none.With(remoting.PropTransactional, "true").With(remoting.PropTags, `it's "new"`)}
	timer := &remoting.Message{Topic: "timeouts", Properties: none.With("order", "42").With("TIMER_DELAY_SEC", "5")}
	commit := func(changes ...binlog.Change) {
		time.Sleep(time.Millisecond)
		t.Committed(time.Now(), changes)
		time.Sleep(time.Millisecond)
	}
	t.Sent(timer)
	t.Sent(created)
	t.Sent(&remoting.Message{Topic: "audit", Body: []byte("{}")})
	commit(insert("tx_log", "key", "42", "state", "ok", "at", "1"), insert("orders", "no", "42", "status", "UNPAID"),
		insert("ledger", "seq", "1", "ref", "order 42", "action", "SPEND"))
	t.Pulled("points", created)
	commit(insert("inbox", "event", "42"), insert("ledger", "seq", "2", "ref", "order 42", "action", "EARN"))
	t.Pulled("closer", timer)
	commit(binlog.Change{Table: "orders", Op: binlog.Update, Before: binlog.NewRow("no", "42", "status", "UNPAID"), After: binlog.NewRow("no", "42", "status", "CLOSED")})
	return t
}

func TestADraftReadsBackAsWhatHappened(t *testing.T) {
	sections, err := shop().Draft("42", nil)
	if err != nil {
		t.Fatal(err)
	}
	outline := scenario.Outline{Command: []string{"sh", "-c", "echo 'a'\n\"b\""}, Method: "post", Path: "/o", Body: "{id}", Env: map[string]string{"a.b": `\`}}
	target, err := scenario.ParseTarget("draft", ".", []byte(outline.String()+sections))
	if err != nil || len(target.Messages) != 2 {
		t.Fatalf("%v in\n%s", err, sections)
	}
	timer, created := target.Messages[0], target.Messages[1]
	closes := timer.Consumers[0]
	for what, ok := range map[string]bool{
		"the command":     slices.Equal(target.Services[0].Command, outline.Command) && target.Services[0].Env["a.b"] == `\`,
		"the message":     created.Kind == scenario.Transactional && created.Tag == `it's "new"` && created.ID.Find(nil, []byte(`{"order":{"a.b":7}}`)) == "7",
		"its commit":      created.Commit.Table == "orders" && created.Commit.ID == "no",
		"its effect":      created.Consumers[0].Group == "points" && created.Consumers[0].Effect.Table == "ledger" && created.Consumers[0].Effect.Where["action"] == "EARN",
		"the timer":       timer.Kind == scenario.Delayed && timer.ID.String() == "property:order",
		"its effect, too": closes.Optional && closes.Effect.Update && closes.Effect.Where["status"] == "CLOSED",
		"the state":       target.State.Column == "status" && target.State.Allow[0] == [2]string{"UNPAID", "CLOSED"},
	} {
		if !ok {
			t.Errorf("%s is wrong in\n%s", what, sections)
		}
	}
}

func TestPlacesAndAbsence(t *testing.T) {
	trace := shop()
	if got := strings.Join(trace.Columns("42"), " "); got != "`inbox.event` `ledger.ref` `orders.no` `tx_log.key`" {
		t.Errorf("columns: %s", got)
	}
	if got := trace.Topics("42"); len(got) != 2 || got[1] != "`property:order` of a message on topic `timeouts`" {
		t.Errorf("topics: %q", got)
	}
	if _, err := trace.Draft("43", nil); err == nil || !strings.Contains(err.Error(), "gRPC") {
		t.Errorf("an id that no message carried gave %v", err)
	}
}
