// Package trace notes everywhere that one operation's id goes, declared or not.
// That tells a mistake in a target file from a bug in the service, and is enough
// to draft a target file.
package trace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/checkback/checkback/internal/binlog"
	"github.com/checkback/checkback/internal/remoting"
)

// most bounds each list, for a stack that has other traffic.
const most = 10_000

// Trace is what happened on a stack for a while. The methods that add to it do
// nothing on nil.
type Trace struct {
	commits []binlog.Transaction
	sends   []sighting
	pulls   []sighting
}

// sighting is a message on its way to a broker, or to a consumer group.
type sighting struct {
	at      time.Time
	group   string
	message remoting.Message // with its body decompressed
}

func see(list *[]sighting, group string, m *remoting.Message) {
	if len(*list) < most {
		s := sighting{time.Now(), group, *m}
		body, _ := m.Payload() // a body that cannot be read holds no id
		s.message.Body, s.message.SysFlag = slices.Clone(body), 0
		*list = append(*list, s)
	}
}

// Sent notes a message on its way to a broker.
func (t *Trace) Sent(m *remoting.Message) {
	if t != nil {
		see(&t.sends, "", m)
	}
}

// Pulled notes a message on its way to a consumer group.
func (t *Trace) Pulled(group string, m *remoting.Message) {
	if t != nil {
		see(&t.pulls, group, m)
	}
}

// Committed notes a transaction.
func (t *Trace) Committed(at time.Time, changes []binlog.Change) {
	if t != nil && len(t.commits) < most {
		t.commits = append(t.commits, binlog.Transaction{Committed: at, Changes: changes})
	}
}

// Columns names the columns that id has appeared in.
func (t *Trace) Columns(id string) (places []string) {
	for _, commit := range t.commits {
		for _, change := range commit.Changes {
			for _, column := range columnsWith(change.After, id) {
				places = append(places, fmt.Sprintf("`%s.%s`", change.Table, column))
			}
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// Topics names the messages that id has appeared in, and where in them.
func (t *Trace) Topics(id string) (places []string) {
	for _, s := range t.sends {
		if selector := locate(&s.message, id); selector != "" {
			place := fmt.Sprintf("`%s` of a message on topic `%s`", selector, s.message.Topic)
			if tag := s.message.Properties.Get(remoting.PropTags); tag != "" {
				place += " with tag `" + tag + "`"
			}
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// columnsWith lists the columns that hold id, those that hold nothing else first.
func columnsWith(row binlog.Row, id string) (columns []string) {
	var within []string
	for _, column := range row.Columns() {
		if value, _ := row.Get(column); value == id {
			columns = append(columns, column)
		} else if strings.Contains(value, id) {
			within = append(within, column)
		}
	}
	return append(columns, within...)
}

// locate returns a selector that finds id in m, or "". It prefers one that
// finds nothing else.
func locate(m *remoting.Message, id string) string {
	for _, holds := range []func(value, id string) bool{strings.EqualFold, strings.Contains} {
		if holds(strings.TrimSpace(m.Properties.Get(remoting.PropKeys)), id) {
			return "keys"
		}
		if path := pathTo(gjson.ParseBytes(m.Body), func(value string) bool { return holds(value, id) }, 0); path != "" {
			return "body:" + path
		}
		for name, value := range m.Properties.All() {
			if holds(value, id) {
				return "property:" + name
			}
		}
	}
	if strings.Contains(string(m.Body), id) {
		return "body"
	}
	return ""
}

// pathTo returns the path of the first value in a JSON document that is wanted, or "".
func pathTo(document gjson.Result, wanted func(string) bool, depth int) (path string) {
	const deepest = 32
	if document.Type != gjson.JSON || depth > deepest {
		return ""
	}
	document.ForEach(func(key, value gjson.Result) bool {
		if value.Type != gjson.JSON && wanted(value.String()) {
			path = gjson.Escape(key.String())
		} else if rest := pathTo(value, wanted, depth+1); rest != "" {
			path = gjson.Escape(key.String()) + "." + rest
		}
		return path == ""
	})
	return path
}
