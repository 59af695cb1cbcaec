package sqltap

import (
	"bytes"
	"strings"
)

// verb is what a statement means to a transaction.
type verb uint8

const (
	verbOther verb = iota
	verbWrite
	verbBegin
	verbCommit
	verbRollback
	verbSavepoint
	verbRollbackTo
	verbAutocommitOn
	verbAutocommitOff
	verbCall
	verbCreate
)

// maxJoined is MySQL's limit on the tables of one join.
const maxJoined = 61

type statement struct {
	text      []byte // valid only until the step is decided
	verb      verb
	table     string // as Config.Tables spells it
	savepoint string
	ids       []string
}

// splitStatements appends the statements in sql to list.
func splitStatements(list []statement, sql []byte, tables []string, backslashes bool) []statement {
	w := words{sql: sql, backslashes: backslashes}
	for w.pos < len(sql) {
		start := w.pos
		if w.scan(); w.kind == tokenEnd {
			continue
		}
		s := classify(&w, tables)
		if s.verb == verbCreate {
			w.pos = len(sql) // the semicolons of a routine's body end nothing
		}
		w.finish()
		s.text = sql[start:w.pos]
		list = append(list, s)
	}
	return list
}

func classify(w *words, tables []string) statement {
	if w.is("with") {
		for w.kind != tokenEnd && !w.is("select", "update", "delete") {
			w.over()
		}
	}
	first := *w
	w.next()
	switch {
	case first.is("insert", "replace"):
		w.skip("low_priority", "delayed", "high_priority", "ignore", "into")
		return statement{verb: verbWrite, table: watched(tables, qualifiedName(w))}
	case first.is("update"):
		return statement{verb: verbWrite, table: updatedTable(w, tables)}
	case first.is("delete"):
		return statement{verb: verbWrite, table: deletedTable(w, tables)}
	case first.is("commit"):
		return statement{verb: verbCommit}
	case first.is("begin"), first.is("start") && w.is("transaction"):
		return statement{verb: verbBegin}
	case first.is("rollback"):
		if w.skip("work"); !w.is("to") {
			return statement{verb: verbRollback}
		}
		w.skip("to", "savepoint")
		return statement{verb: verbRollbackTo, savepoint: strings.ToLower(string(w.token))}
	case first.is("savepoint"):
		return statement{verb: verbSavepoint, savepoint: strings.ToLower(string(w.token))}
	case first.is("set"):
		return statement{verb: autocommitChange(w)}
	case first.is("call"):
		return statement{verb: verbCall}
	case first.is("create"):
		return statement{verb: verbCreate}
	}
	return statement{}
}

func watched(tables []string, name []byte) string {
	for _, table := range tables {
		if bytes.EqualFold(name, []byte(table)) {
			return table
		}
	}
	return ""
}

// dottedName reads a name such as a.b.c, and returns its last two parts.
func dottedName(w *words) (qualifier, name []byte) {
	for w.isName() {
		qualifier, name = name, w.token
		if w.next(); !w.isMark('.') {
			break
		}
		w.next()
	}
	return qualifier, name
}

func qualifiedName(w *words) []byte {
	_, name := dottedName(w)
	return name
}

// source is a table of a join, and what the statement calls it.
type source struct{ table, alias []byte }

// readSources reads a join, up to the SET or WHERE after it.
func readSources(w *words, list []source) []source {
	ended := func() bool { return w.kind == tokenEnd || w.is("set", "where") }
	for !ended() && len(list) < maxJoined {
		if name := qualifiedName(w); name != nil {
			s := source{table: name, alias: name}
			if w.skip("as"); w.isName() && !w.is("set", "where", "on", "using", "join", "straight_join",
				"inner", "cross", "left", "right", "natural", "use", "force", "ignore", "partition") {
				s.alias = w.token
			}
			list = append(list, s)
		}
		for !ended() && !w.isMark(',') && !w.is("join", "straight_join") {
			w.over()
		}
		if !ended() {
			w.next()
		}
	}
	return list
}

// resolve returns the table that alias stands for.
func resolve(sources []source, alias []byte) []byte {
	for _, s := range sources {
		if bytes.EqualFold(s.alias, alias) {
			return s.table
		}
	}
	return nil
}

// updatedTable looks at the assigned columns of a join. One with no qualifier
// is taken to belong to the first table.
func updatedTable(w *words, tables []string) string {
	w.skip("low_priority", "ignore")
	sources := readSources(w, make([]source, 0, 4))
	switch len(sources) {
	case 0:
		return ""
	case 1:
		return watched(tables, sources[0].table)
	}
	for w.is("set") || w.isMark(',') {
		w.next()
		name := sources[0].table
		if qualifier, _ := dottedName(w); qualifier != nil {
			name = resolve(sources, qualifier)
		}
		if table := watched(tables, name); table != "" {
			return table
		}
		for w.kind != tokenEnd && !w.isMark(',') {
			w.over()
		}
	}
	return ""
}

// deletedTable reads DELETE FROM t, DELETE a FROM join and DELETE FROM a USING join.
func deletedTable(w *words, tables []string) string {
	w.skip("low_priority", "quick", "ignore", "from")
	targets := make([][]byte, 0, 4)
	for len(targets) < maxJoined {
		targets = append(targets, qualifiedName(w))
		if w.isMark('*') {
			w.next()
		}
		if !w.isMark(',') {
			break
		}
		w.next()
	}
	if !w.is("from", "using") {
		return watched(tables, targets[0])
	}
	w.next()
	sources := readSources(w, make([]source, 0, 4))
	for _, target := range targets {
		if table := watched(tables, resolve(sources, target)); table != "" {
			return table
		}
	}
	return ""
}

// autocommitChange reads the assignments of a SET.
func autocommitChange(w *words) verb {
	change := verbOther
	session := true // a scope keyword holds until the next one
	for ; w.kind != tokenEnd; w.next() {
		if w.is("global", "persist", "persist_only", "session", "local") {
			session = w.is("session", "local")
			w.next()
		}
		ats := 0
		for ; w.isMark('@'); w.next() {
			ats++
		}
		scope, name := dottedName(w)
		ours := ats == 0 && session || ats == 2 && (scope == nil || isOneOf(scope, "session", "local"))
		for w.isMark(':') || w.isMark('=') {
			w.next()
		}
		if ours && isOneOf(name, "autocommit") {
			if isOneOf(w.token, "1", "on", "true") {
				change = verbAutocommitOn
			} else if isOneOf(w.token, "0", "off", "false") {
				change = verbAutocommitOff
			}
		}
		for w.kind != tokenEnd && !w.isMark(',') {
			w.over()
		}
	}
	return change
}

func isOneOf(token []byte, keywords ...string) bool {
	w := words{kind: tokenWord, token: token}
	return w.is(keywords...)
}
