package binlog

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
)

// assembler turns events into committed transactions. It does no I/O.
type assembler struct {
	scope *scope
	each  func(Transaction)

	at      position // just past the last whole group of events
	created uint32   // when the file of at was made; zero until known
	open    *group
	// prepared holds the changes of XA transactions that await their decision.
	prepared map[string][]Change
	layouts  map[string]*layout // by table name
}

// group is the events from one GTID event to the end of its transaction or DDL.
type group struct {
	committed  time.Time
	begun      bool
	xid        string // of an XA transaction
	changes    []Change
	savepoints map[string]int // how many changes came before each
}

var errStatementFormat = errors.New("a write was logged as a statement: its session's binlog_format is not ROW")

func newAssembler(scope *scope, start position, each func(Transaction)) *assembler {
	return &assembler{scope: scope, each: each, at: start, prepared: map[string][]Change{}, layouts: map[string]*layout{}}
}

// abandon forgets a transaction that a broken connection cut short.
func (a *assembler) abandon() { a.open = nil }

func (a *assembler) take(event *replication.BinlogEvent) error {
	switch e := event.Event.(type) {
	case *replication.HeartbeatEvent:
		return nil
	case *replication.RotateEvent:
		// A transaction that is open at the end of a file was cut short by a
		// crash, and rolled back.
		a.abandon()
		if name := string(e.NextLogName); name != a.at.file {
			a.at, a.created = position{name, uint32(e.Position)}, 0
		}
		return nil
	case *replication.FormatDescriptionEvent:
		if a.created != 0 && a.created != event.Header.Timestamp {
			return fmt.Errorf("%s is no longer the same file: the binlog was reset, or this is another server", a.at.file)
		}
		a.created = event.Header.Timestamp
		if event.Header.LogPos <= a.at.offset {
			return nil // it is sent again whenever a stream starts inside a file
		}
	default:
		if err := a.apply(event); err != nil {
			return err
		}
	}
	if a.open == nil {
		if event.Header.LogPos <= a.at.offset {
			return fmt.Errorf("an event ends at offset %d: files above 4 GiB cannot be followed", event.Header.LogPos)
		}
		a.at.offset = event.Header.LogPos
	}
	return nil
}

func (a *assembler) apply(event *replication.BinlogEvent) error {
	switch e := event.Event.(type) {
	case *replication.GTIDEvent:
		return a.start(e)
	case *replication.GtidTaggedLogEvent:
		return a.start(&e.GTIDEvent)
	}
	kind := event.Header.EventType
	switch kind {
	case replication.PREVIOUS_GTIDS_EVENT, replication.STOP_EVENT, replication.IGNORABLE_EVENT,
		replication.ROWS_QUERY_EVENT, replication.TABLE_MAP_EVENT, replication.VIEW_CHANGE_EVENT,
		replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT:
		return nil
	case replication.INCIDENT_EVENT:
		return errors.New("the server logged an incident: it could not log some changes")
	}
	if a.open == nil {
		return fmt.Errorf("%s outside a transaction", kind)
	}
	switch e := event.Event.(type) {
	case *replication.RowsEvent:
		return a.addRows(kind, e)
	case *replication.QueryEvent:
		return a.query(string(e.Schema), string(e.Query))
	case *replication.XIDEvent:
		a.finish(a.open.changes)
		return nil
	case *replication.TransactionPayloadEvent:
		for _, inner := range e.Events {
			if err := a.apply(inner); err != nil {
				return err
			}
		}
		return nil
	case *replication.GenericEvent:
		if kind == replication.XA_PREPARE_LOG_EVENT && len(e.Data) > 0 {
			a.prepare(e.Data[0] != 0)
			return nil
		}
	}
	return fmt.Errorf("%s cannot be read", kind)
}

func (a *assembler) start(e *replication.GTIDEvent) error {
	if a.open != nil {
		return errors.New("a transaction began before the last one ended")
	}
	if e.ImmediateCommitTimestamp == 0 {
		return errors.New("a transaction has no commit time")
	}
	a.open = &group{committed: time.UnixMicro(int64(e.ImmediateCommitTimestamp))}
	return nil
}

// finish ends the group, and reports these changes as committed by it.
func (a *assembler) finish(changes []Change) {
	if len(changes) > 0 {
		a.each(Transaction{Committed: a.open.committed, Changes: changes})
	}
	a.open = nil
}

func (a *assembler) prepare(onePhase bool) {
	if onePhase {
		a.finish(a.open.changes)
		return
	}
	a.prepared[a.open.xid] = a.open.changes
	a.finish(nil)
}

// query reads a statement. Those that control transactions are written by the
// server, always in the same spelling.
func (a *assembler) query(database, text string) error {
	g := a.open
	var rest string
	starts := func(prefix string) (found bool) {
		rest, found = strings.CutPrefix(text, prefix)
		return found
	}
	switch {
	case text == "BEGIN":
		g.begun = true
	case text == "COMMIT":
		a.finish(g.changes)
	case text == "ROLLBACK":
		a.finish(nil)
	case starts("SAVEPOINT "):
		if g.savepoints == nil {
			g.savepoints = map[string]int{}
		}
		g.savepoints[strings.ToLower(rest)] = len(g.changes)
	case starts("ROLLBACK TO "):
		// A savepoint set before the first write is not logged, and gives zero.
		g.changes = g.changes[:min(g.savepoints[strings.ToLower(rest)], len(g.changes))]
	case starts("XA START "):
		g.begun, g.xid = true, rest
	case starts("XA END "):
	case starts("XA COMMIT "):
		changes, known := a.prepared[rest]
		if !known {
			return errors.New("an XA transaction committed that was prepared before the reader started")
		}
		delete(a.prepared, rest)
		a.finish(changes)
	case starts("XA ROLLBACK "):
		delete(a.prepared, rest)
		a.finish(nil)
	case starts("CREATE TABLE ") && (g.begun || strings.HasSuffix(text, " START TRANSACTION")):
		g.begun = true // CREATE TABLE ... SELECT, with its rows to follow
	case !g.begun:
		a.finish(nil) // DDL
	case a.scope.mayTouch(database, text):
		return errStatementFormat
	}
	return nil
}

func (a *assembler) addRows(kind replication.EventType, e *replication.RowsEvent) error {
	name, followed := a.scope.follows(e.Table)
	if !followed {
		return nil
	}
	if kind == replication.PARTIAL_UPDATE_ROWS_EVENT {
		return fmt.Errorf("table %s: an update was logged in part: its session's binlog_row_value_options is not empty", name)
	}
	rows, err := a.decode(name, e)
	if err != nil {
		return fmt.Errorf("table %s: %w", name, err)
	}
	for len(rows) > 0 {
		change, used := Change{Table: name}, 1
		switch op := e.Type(); {
		case op == replication.EnumRowsEventTypeInsert:
			change.Op, change.After = Insert, rows[0]
		case op == replication.EnumRowsEventTypeDelete:
			change.Op, change.Before = Delete, rows[0]
		case op == replication.EnumRowsEventTypeUpdate && len(rows) > 1:
			change.Op, change.Before, change.After, used = Update, rows[0], rows[1], 2
		default:
			return fmt.Errorf("table %s: %s cannot be read", name, kind)
		}
		a.open.changes, rows = append(a.open.changes, change), rows[used:]
	}
	return nil
}

func (a *assembler) decode(name string, e *replication.RowsEvent) ([]Row, error) {
	// A table's id changes with its definition, but starts again with the
	// server, which then also starts a file.
	version := layoutVersion{a.at.file, e.TableID}
	l := a.layouts[name]
	if l == nil || l.version != version || len(e.Table.ColumnName) == 0 {
		var err error
		if l, err = newLayout(version, e.Table, a.scope.charsets); err != nil {
			return nil, err
		}
		a.layouts[name] = l
	}
	rows := make([]Row, len(e.Rows))
	for i, values := range e.Rows {
		if len(e.SkippedColumns[i]) > 0 {
			return nil, errors.New("a row was logged in part: its session's binlog_row_image is not FULL")
		}
		var err error
		if rows[i], err = l.row(values); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
