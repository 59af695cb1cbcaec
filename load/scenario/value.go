package scenario

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// unitSpace finds the space in "30 s" and in "1m 30s".
var unitSpace = regexp.MustCompile(`([0-9]) +([^ 0-9])|([a-zA-Z]) +`)

// value is one decoded TOML value and where it was written. Its methods give
// it a type, or fail the document. An absent value gives the fallback.
type value struct {
	doc  *document
	at   *position
	name string // as shown in messages, such as "broker.check_max"
	key  string // as written
	raw  any    // as the TOML decoder gave it; nil if absent
}

// table is a TOML table whose keys may be written in any letter case.
type table struct {
	value
	entries []value // in the order of the file
}

func (v value) present() bool { return v.raw != nil }

func (v value) fail(format string, args ...any) {
	if v.name != "" {
		format, args = "%s: "+format, append([]any{v.name}, args...)
	}
	v.doc.fail(v.at, format, args...)
}

// check fails the document with err, unless that is nil.
func (v value) check(err error) {
	if err != nil {
		v.fail("%w", err)
	}
}

func (v value) required() value {
	if !v.present() {
		v.doc.fail(v.at, "%s is missing", v.name)
	}
	return v
}

func as[T any](v value, want string) (T, bool) {
	typed, ok := v.raw.(T)
	if !ok && v.present() {
		v.fail("want %s, found %s", want, v.kind())
	}
	return typed, ok
}

func (v value) kind() string {
	switch v.raw.(type) {
	case string:
		return "text in quotes"
	case int64, float64, bool:
		return fmt.Sprint(v.raw)
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	default:
		return "a date or time"
	}
}

func (v value) text() string {
	s, _ := as[string](v, "text in quotes")
	return s
}

// scalar is text, a number or a boolean, spelled as text.
func (v value) scalar() string {
	switch raw := v.raw.(type) {
	case int64, bool:
		return fmt.Sprint(raw)
	case float64:
		return strconv.FormatFloat(raw, 'f', -1, 64)
	}
	s, _ := as[string](v, "text, a number or a boolean")
	return s
}

func (v value) boolean() bool {
	b, _ := as[bool](v, "true or false")
	return b
}

func (v value) integer(fallback, least, most int) int {
	n, ok := as[int64](v, "a whole number")
	if !ok {
		return fallback
	}
	if n < int64(least) || n > int64(most) {
		v.fail("want %d to %d, found %d", least, most, n)
		return fallback
	}
	return int(n)
}

func (v value) number(fallback float64) float64 {
	if n, ok := v.raw.(int64); ok {
		return float64(n)
	}
	if n, ok := as[float64](v, "a number"); ok {
		return n
	}
	return fallback
}

func (v value) share(fallback float64) float64 {
	share := v.number(fallback)
	if valid := share > 0 && share <= 1; !valid {
		v.fail("want a fraction above 0 and up to 1, such as 0.05 for 5%%, found %v", share)
	}
	return share
}

func (v value) duration(fallback, least time.Duration) time.Duration {
	const want = `a time with its unit, such as "30s" or "500ms"`
	if v.raw == int64(0) {
		v.raw = "0"
	}
	text, ok := as[string](v, want)
	if !ok {
		return fallback
	}
	d, err := time.ParseDuration(strings.ToLower(unitSpace.ReplaceAllString(strings.TrimSpace(text), "$1$2$3")))
	if err != nil {
		v.fail("want %s, found %q", want, text)
	} else if d < least || d > maxDuration {
		v.fail("want %v to %v, found %v", least, maxDuration, d)
	}
	return d
}

func (v value) list(want string) []value {
	raws, _ := as[[]any](v, want)
	items := make([]value, len(raws))
	for i, raw := range raws {
		items[i] = value{doc: v.doc, at: v.at.of(strconv.Itoa(i)), name: v.name, raw: raw}
	}
	return items
}

// tables reads [[name]] sections.
func (v value) tables() []*table {
	var tables []*table
	for _, item := range v.list("sections in double brackets, [[" + v.name + "]]") {
		tables = append(tables, item.table())
	}
	return tables
}

func (v value) table() *table {
	t := &table{value: v}
	raws, _ := as[map[string]any](v, "a table")
	for key, raw := range raws {
		t.entries = append(t.entries, t.entry(key, raw))
	}
	slices.SortFunc(t.entries, func(a, b value) int {
		return cmp.Or(cmp.Compare(a.at.offset, b.at.offset), cmp.Compare(a.key, b.key))
	})
	return t
}

func (t *table) entry(key string, raw any) value {
	name := key
	if quoted := strconv.Quote(key); quoted != `"`+key+`"` {
		name = quoted
	}
	if t.name != "" {
		name = t.name + "." + name
	}
	return value{doc: t.doc, at: t.at.of(key), name: name, key: key, raw: raw}
}

// allow refuses any other key, and a key written in two letter cases.
func (t *table) allow(keys ...string) *table {
	for _, e := range t.entries {
		key := strings.ToLower(e.key)
		if !slices.Contains(keys, key) {
			e.fail("unknown key; the keys here are %s", strings.Join(keys, ", "))
			break
		}
		if first := t.get(key); first.key != e.key {
			e.fail("already set as %s", first.key)
		}
	}
	return t
}

func (t *table) get(key string) value {
	for _, e := range t.entries {
		if strings.EqualFold(e.key, key) {
			return e
		}
	}
	return t.entry(key, nil)
}
