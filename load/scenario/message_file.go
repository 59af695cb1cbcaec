package scenario

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// RocketMQ's own rule for topics and groups.
	brokerName = regexp.MustCompile(`^[%|a-zA-Z0-9_-]{1,255}$`)
	sqlName    = regexp.MustCompile(`^[\pL\pN_$-]{1,64}$`)
)

func readMessages(tables []*table) []Message {
	var messages []Message
	for _, t := range tables {
		m := readMessage(t)
		if slices.ContainsFunc(messages, func(other Message) bool { return other.Topic == m.Topic }) {
			t.get("topic").fail("%s is described twice, but a message is known by its topic and id alone; keep one", m.Topic)
		}
		messages = append(messages, m)
	}
	return messages
}

func readMessage(t *table) Message {
	kind := t.get("kind")
	m := Message{Kind: Kind(strings.ToLower(strings.TrimSpace(kind.text())))}
	if m.Kind == "delayed" || m.Kind == "ordered" {
		kind.fail("%s is not supported yet", m.Kind)
	}
	t.allow("kind", "topic", "tag", "id", "commit", "consumer")
	if m.Kind != Transactional && m.Kind != Plain {
		kind.required().fail("want %q or %q, found %q", Transactional, Plain, kind.text())
	}
	m.Topic = readBrokerName(t.get("topic"))
	if m.Tag = literal(t.get("tag")); m.Tag == "*" {
		m.Tag = ""
	} else if strings.Contains(m.Tag, "||") {
		t.get("tag").fail("want one tag; leave it out to match any")
	}
	var err error
	m.ID, err = parseSelector(literal(t.get("id").required()))
	t.get("id").check(err)
	m.Commit = readRow(t.get("commit"))
	if consumers := t.get("consumer"); consumers.present() {
		for _, c := range sections(consumers) {
			c.allow("group", "effect")
			consumer := Consumer{Group: readBrokerName(c.get("group")), Effect: readRow(c.get("effect"))}
			if slices.ContainsFunc(m.Consumers, func(other Consumer) bool { return other.Group == consumer.Group }) {
				c.get("group").fail("%s is described twice", consumer.Group)
			}
			m.Consumers = append(m.Consumers, consumer)
		}
	}
	return m
}

func readRow(v value) Row {
	t := v.required().table().unsupported("optional").allow("insert", "update", "id", "where")
	change := t.get("insert")
	row := Row{Update: t.get("update").present(), Where: map[string]string{}}
	if row.Update == change.present() {
		t.fail(`name one table, as insert = "…" or as update = "…"`)
	}
	if row.Update {
		change = t.get("update")
	}
	row.Table = checkSQLName(change, literal(change))
	row.ID = checkSQLName(t.get("id"), literal(t.get("id").required()))
	for _, column := range t.get("where").table().entries {
		text := literal(column)
		if truth, ok := column.raw.(bool); ok {
			text = map[bool]string{false: "0", true: "1"}[truth] // as MySQL stores a BOOLEAN
		}
		row.Where[checkSQLName(column, column.key)] = text
	}
	return row
}

// literal is a text that results may show, so it cannot come from the environment.
func literal(v value) string {
	text := v.scalar()
	if strings.Contains(text, "${") {
		v.fail("${VAR} does not work here, as results show this value")
	}
	return text
}

func readBrokerName(v value) string {
	name := literal(v.required())
	if !brokerName.MatchString(name) {
		v.fail("RocketMQ allows only letters, digits, _, -, %% and | in a name, found %q", name)
	}
	return name
}

func checkSQLName(v value, name string) string {
	if !sqlName.MatchString(name) {
		v.fail("want the bare name of a table or column, with no quotes or database, found %q", name)
	}
	return name
}
