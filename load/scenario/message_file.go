package scenario

import (
	"regexp"
	"slices"
	"strings"
	"time"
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
		if slices.ContainsFunc(messages, func(other Message) bool {
			return other.Topic == m.Topic && (other.Tag == m.Tag || other.Tag == "" || m.Tag == "")
		}) {
			t.get("topic").fail("%s is described twice; keep one, or give each a tag of its own", m.Topic)
		}
		messages = append(messages, m)
	}
	return messages
}

var kinds = []Kind{Transactional, Plain, Delayed, Ordered}

func readKind(v value) Kind {
	kind := Kind(strings.ToLower(strings.TrimSpace(v.text())))
	if v.present() && !slices.Contains(kinds, kind) {
		v.fail("want one of %q, found %q", kinds, v.text())
	}
	return kind
}

func readMessage(t *table) Message {
	m := Message{Kind: readKind(t.get("kind"))}
	keys := map[Kind][]string{Transactional: {"resent"}, Delayed: {"delay"}, Ordered: {"version", "group_key", "digest"}}
	own := keys[m.Kind]
	if m.Kind == "" { // the missing kind is the mistake, not the keys that depend on it
		own = slices.Concat(keys[Transactional], keys[Delayed], keys[Ordered])
	}
	t.allow(append([]string{"kind", "topic", "tag", "id", "commit", "consumer"}, own...)...)
	t.get("kind").required()
	m.Topic = readBrokerName(t.get("topic"))
	if m.Tag = literal(t.get("tag")); m.Tag == "*" {
		m.Tag = ""
	} else if strings.Contains(m.Tag, "||") {
		t.get("tag").fail("want one tag; leave it out to match any")
	}
	if id := readSelector(t.get("id").required()); id != nil {
		m.ID = *id
	}
	if commit := t.get("commit"); commit.present() || m.Kind == Transactional || m.Kind == Plain {
		m.Commit = readRow(commit, false)
	}
	m.Resent = t.get("resent").boolean()
	m.Delay = t.get("delay").duration(0, time.Millisecond)
	if m.Kind == Ordered {
		m.Version, m.GroupKey, m.Digest = readSelector(t.get("version").required()), readSelector(t.get("group_key")), readSelector(t.get("digest"))
	}
	if consumers := t.get("consumer"); consumers.present() {
		for _, c := range sections(consumers) {
			consumer := readConsumer(c, m.Kind == Ordered)
			if slices.ContainsFunc(m.Consumers, func(other Consumer) bool { return other.Group == consumer.Group }) {
				c.get("group").fail("%s is described twice", consumer.Group)
			}
			m.Consumers = append(m.Consumers, consumer)
		}
	}
	return m
}

func readSelector(v value) *Selector {
	if !v.present() {
		return nil
	}
	selector, err := parseSelector(literal(v))
	v.check(err)
	return &selector
}

func readConsumer(t *table, ordered bool) Consumer {
	if t.allow("group", "effect", "skip"); !ordered && t.get("skip").present() {
		t.get("skip").fail("only an ordered message has versions to skip")
	}
	c := Consumer{Group: readBrokerName(t.get("group")), Effect: *readRow(t.get("effect"), ordered, "optional")}
	c.Optional = t.get("effect").table().get("optional").boolean()
	if t.get("skip").present() {
		c.Skip = readRow(t.get("skip"), true)
	}
	return c
}

func readRow(v value, versioned bool, moreKeys ...string) *Row {
	if versioned {
		moreKeys = append(moreKeys, "version")
	}
	t := v.required().table().allow(append([]string{"insert", "update", "id", "where"}, moreKeys...)...)
	change := t.get("insert")
	row := &Row{Update: t.get("update").present(), Where: map[string]string{}}
	if row.Update == change.present() {
		t.fail(`name one table, as insert = "…" or as update = "…"`)
	}
	if row.Update {
		change = t.get("update")
	}
	row.Table = checkSQLName(change, literal(change))
	row.ID = readSQLName(t.get("id"))
	if versioned {
		row.Version = readSQLName(t.get("version"))
	}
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

func readSQLName(v value) string { return checkSQLName(v, literal(v.required())) }

func checkSQLName(v value, name string) string {
	if !sqlName.MatchString(name) {
		v.fail("want the bare name of a table or column, with no quotes or database, found %q", name)
	}
	return name
}
