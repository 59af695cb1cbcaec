package trace

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/internal/binlog"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
)

var (
	// A row in such a table is about messaging, and proves nothing of the business.
	bookkeeping = regexp.MustCompile(`(?i)(^|_)(tx|txn|trans|transaction|mq|msg|message)_?(log|record)|outbox|inbox|dedup|idempot|processed|consumed|fence`)
	// These differ from order to order, so a where cannot name their values.
	volatileColumn = regexp.MustCompile(`(?i)version|time|date|_at$|_id$|_no$`)
	timeValue      = regexp.MustCompile(`^\d{4}-\d\d-\d\d|^\d{10}`)
	word           = regexp.MustCompile(`^[\pL_ -]+$`)
	stateColumn    = regexp.MustCompile(`(?i)stat(e|us)$`)
)

// write is a change of a row that holds the id.
type write struct {
	binlog.Change
	column string
	// telling is a column whose value sets an insert apart from others to its table.
	telling   string
	ambiguous bool // it needs one, and has none
}

func (w write) proof(more string) string {
	// With no where, every later update of the row would count too.
	column, _, to := w.stateChange()
	if column == "" {
		column, _, to = w.change(steady)
	}
	if w.telling != "" {
		column = w.telling
		to, _ = w.After.Get(column)
	}
	if column != "" {
		more = fmt.Sprintf(", where = { %s = %s }", scenario.Quote(column), scenario.Quote(to)) + more
	}
	return fmt.Sprintf("{ %s = %s, id = %s%s }", w.Op, scenario.Quote(w.Table), scenario.Quote(w.column), more)
}

// stateChange returns the column of the row's state, if the write changed it.
func (w write) stateChange() (column, from, to string) {
	return w.change(func(column, _ string) bool { return stateColumn.MatchString(column) })
}

// change returns the first column that the write changed and that is wanted.
func (w write) change(wanted func(column, to string) bool) (column, from, to string) {
	for _, column := range w.Before.Columns() {
		from, _ := w.Before.Get(column)
		if to, _ := w.After.Get(column); from != to && wanted(column, to) {
			return column, from, to
		}
	}
	return "", "", ""
}

// drafter writes the part of a target file that follows the steps.
type drafter struct {
	strings.Builder
	id       string
	levels   remoting.Levels
	sends    []sighting // the first for each topic and tag
	pulls    []sighting // the first for each of those and group
	business []write
	effects  [][]write // by pull
}

func sameKind(a, b sighting) bool {
	return a.message.Topic == b.message.Topic && a.message.Properties.Get(remoting.PropTags) == b.message.Properties.Get(remoting.PropTags)
}

func (t *Trace) drafter(id string, levels remoting.Levels) *drafter {
	firsts := func(all []sighting) (kept []sighting) {
		for _, s := range all {
			repeat := slices.ContainsFunc(kept, func(k sighting) bool { return k.group == s.group && sameKind(k, s) })
			if !repeat && locate(&s.message, id) != "" && !strings.HasPrefix(s.message.Topic, remoting.RetryPrefix) {
				kept = append(kept, s)
			}
		}
		return kept
	}
	d := &drafter{id: id, levels: levels, sends: firsts(t.sends), pulls: firsts(t.pulls)}
	d.effects = make([][]write, len(d.pulls))
	for _, commit := range t.commits {
		var writes []write
		for _, change := range commit.Changes {
			if columns := columnsWith(change.After, id); len(columns) > 0 {
				writes = append(writes, write{Change: change, column: columns[0]})
			}
		}
		if pull := d.cause(commit.Committed); pull >= 0 && len(d.business) > 0 {
			d.effects[pull] = append(d.effects[pull], writes...)
		} else {
			d.business = append(d.business, writes...)
		}
	}
	d.tellApart()
	return d
}

// steady reports whether every order would have this value in this column.
func steady(column, value string) bool {
	return !volatileColumn.MatchString(column) && !timeValue.MatchString(value)
}

// tellApart narrows each consumer's insert into a table that the request or
// another consumer also inserts into, as with a stock log's entries for
// reserving and releasing. Text is the likeliest to name the kind of entry.
func (d *drafter) tellApart() {
	for pull, writes := range d.effects {
		others := slices.Concat(d.business, slices.Concat(d.effects[:pull]...), slices.Concat(d.effects[pull+1:]...))
		for i, w := range writes {
			rivals := slices.DeleteFunc(slices.Clone(others), func(o write) bool { return o.Table != w.Table || o.Op != binlog.Insert })
			for _, column := range w.After.Columns() {
				value, _ := w.After.Get(column)
				shared := slices.ContainsFunc(rivals, func(o write) bool { theirs, _ := o.After.Get(column); return theirs == value })
				if len(rivals) > 0 && w.Op == binlog.Insert && !shared && steady(column, value) && word.MatchString(value) {
					writes[i].telling = column
					break
				}
			}
			writes[i].ambiguous = len(rivals) > 0 && w.Op == binlog.Insert && writes[i].telling == ""
		}
	}
}

// cause guesses which consumer made a commit: of those that last got a message,
// the first that has yet to commit. It is -1 if none has got one.
func (d *drafter) cause(commit time.Time) int {
	last := -1
	for i, pull := range d.pulls {
		if pull.at.Before(commit) {
			last = i
		}
	}
	for i, pull := range d.pulls[:last+1] {
		if len(d.effects[i]) == 0 && sameKind(pull, d.pulls[last]) {
			return i
		}
	}
	return last
}

// Awaited reports whether a message with the id has yet to reach any consumer,
// and when the last of those is due.
func (t *Trace) Awaited(id string, levels remoting.Levels) (due time.Time, awaited bool) {
	d := t.drafter(id, levels)
	for _, s := range d.sends {
		if !slices.ContainsFunc(d.pulls, func(pull sighting) bool { return sameKind(pull, s) }) {
			if at, _ := s.message.Due(s.at, levels); at.After(due) {
				due = at
			}
			awaited = true
		}
	}
	return due, awaited || len(d.sends) == 0
}

// Draft returns the [[message]] and [[state]] sections that fit what happened to id.
func (t *Trace) Draft(id string, levels remoting.Levels) (string, error) {
	d := t.drafter(id, levels)
	switch {
	case len(d.sends) == 0:
		return "", errors.New("the request succeeded, but no message with its id passed the tap; the service must use {namesrv}, with a client that speaks the remoting protocol (the gRPC SDK does not)")
	case len(d.business) == 0:
		return "", errors.New("the request succeeded, but no row with its id was committed; the service must use {mysql} and {database}")
	}
	for _, s := range d.sends {
		if locate(&s.message, id) == "body" {
			return "", fmt.Errorf("the message on topic %s has the id only in a body that is not JSON; give it the id as its key", s.message.Topic)
		}
		d.message(s)
	}
	d.state()
	return d.String(), nil
}

func (d *drafter) message(s sighting) {
	m, kind := &s.message, scenario.Plain
	due, timer := m.Due(s.at, d.levels)
	if m.IsHalf() {
		kind = scenario.Transactional
	} else if timer || due.After(s.at) {
		kind = scenario.Delayed
	}
	fmt.Fprintf(d, "\n[[message]]\nkind = %q\ntopic = %s\n", kind, scenario.Quote(m.Topic))
	if tag := m.Properties.Get(remoting.PropTags); tag != "" {
		fmt.Fprintf(d, "tag = %s\n", scenario.Quote(tag))
	}
	fmt.Fprintf(d, "id = %s\n", scenario.Quote(locate(m, d.id)))
	if kind == scenario.Delayed {
		fmt.Fprintf(d, "# It was due after %s. To catch a wrong unit, state the delay that you intend: delay = \"…\"\n", due.Sub(s.at).Round(time.Second))
		d.WriteString("# The message must be delivered if this row is committed.\n")
	} else {
		d.WriteString("# The message must be delivered if and only if this row is committed.\n")
	}
	fmt.Fprintf(d, "commit = %s\n", d.choose(d.business).proof(""))

	consumed := false
	for i, pull := range d.pulls {
		switch {
		case !sameKind(pull, s):
		case len(d.effects[i]) == 0:
			fmt.Fprintf(d, "# Group %s received it, but wrote no row with the id, so its work cannot be checked.\n", scenario.Quote(pull.group))
		default:
			d.consumer(pull.group, d.effects[i], kind == scenario.Delayed)
		}
		consumed = consumed || sameKind(pull, s)
	}
	if !consumed {
		d.WriteString("# No consumer was seen. To check one, add its [[service]] and a [[message.consumer]].\n")
	}
}

func (d *drafter) consumer(group string, writes []write, optional bool) {
	fmt.Fprintf(d, "\n[[message.consumer]]\ngroup = %s\n# The row that shows the message was applied. Twice is a violation.\n", scenario.Quote(group))
	w, more := d.choose(writes), ""
	if optional {
		d.WriteString("# Optional, because a timeout may find nothing left to do.\n")
		more += ", optional = true"
	}
	fmt.Fprintf(d, "effect = %s\n", w.proof(more))
}

// choose picks the write that best proves the business happened, and lists the others.
func (d *drafter) choose(writes []write) write {
	flaws := func(w write) (n int) {
		value, _ := w.After.Get(w.column)
		for _, flawed := range []bool{w.ambiguous, bookkeeping.MatchString(w.Table), value != d.id, w.Op != binlog.Insert} {
			if n *= 2; flawed {
				n++
			}
		}
		return n
	}
	best := slices.MinFunc(writes, func(a, b write) int {
		return cmp.Or(cmp.Compare(flaws(a), flaws(b)), cmp.Compare(len(b.After.Columns()), len(a.After.Columns())))
	})
	for _, w := range writes {
		if w.Table != best.Table {
			fmt.Fprintf(d, "# Also written then, in case the guess below is wrong: %s\n", w.proof(""))
		}
	}
	return best
}

// state describes the changes of state in the table of the business row.
func (d *drafter) state() {
	var table write
	var column string
	var pairs []string
	var last string
	for _, w := range slices.Concat(d.business, slices.Concat(d.effects...)) {
		changed, from, to := w.stateChange()
		if changed == "" || bookkeeping.MatchString(w.Table) || (column != "" && (w.Table != table.Table || changed != column)) {
			continue
		}
		table, column, last = w, changed, to
		pairs = append(pairs, fmt.Sprintf("[%s, %s]", scenario.Quote(from), scenario.Quote(to)))
	}
	if column != "" {
		fmt.Fprintf(d, "\n# These are the changes that one request led to. If you add a step, such as a\n# payment, add its changes to allow and its states to final.\n"+
			"[[state]]\ntable = %s\nid = %s\ncolumn = %s\nallow = [%s]\nfinal = [%s]\n",
			scenario.Quote(table.Table), scenario.Quote(table.column), scenario.Quote(column), strings.Join(pairs, ", "), scenario.Quote(last))
	}
}
