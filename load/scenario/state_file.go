package scenario

import (
	"slices"
	"strings"
)

func readState(v value) *State {
	if !v.present() {
		return nil
	}
	tables := sections(v)
	if len(tables) == 0 {
		return nil
	}
	if len(tables) > 1 {
		tables[1].fail("a target has one state machine; keep the one that the timer acts on")
	}
	t := tables[0].allow("table", "id", "column", "allow", "final", "closed")
	s := &State{Table: readSQLName(t.get("table")), ID: readSQLName(t.get("id")), Column: readSQLName(t.get("column"))}

	const pairs = `pairs of states, such as [["UNPAID", "PAID"], ["UNPAID", "CLOSED"]]`
	var states []string
	for _, item := range t.get("allow").required().list(pairs) {
		pair := item.list(pairs)
		if len(pair) != 2 {
			item.fail("want %s", pairs)
			continue
		}
		s.Allow = append(s.Allow, [2]string{literal(pair[0]), literal(pair[1])})
		states = append(states, literal(pair[0]), literal(pair[1]))
	}
	if len(s.Allow) == 0 {
		t.get("allow").fail("want %s", pairs)
	}
	known := func(v value) string {
		state := literal(v)
		if !slices.ContainsFunc(states, func(other string) bool { return strings.EqualFold(other, state) }) {
			v.fail("%q is in none of the pairs of allow", state)
		}
		return state
	}
	for _, item := range t.get("final").required().list(`states, such as ["PAID", "CLOSED"]`) {
		s.Final = append(s.Final, known(item))
	}
	if len(s.Final) == 0 {
		t.get("final").fail("name the states in which an order may stay once its timer has fired")
	}
	if closed := t.get("closed"); closed.present() && literal(closed) == "" {
		s.Closed = "(none)"
	} else if closed.present() {
		s.Closed = known(closed)
	}
	return s
}
