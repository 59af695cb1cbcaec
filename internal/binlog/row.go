package binlog

import (
	"slices"
	"strings"
)

// Row is a row's values, as text. The zero value has no columns.
type Row struct {
	names []string
	cells []cell
}

type cell struct {
	text    string
	present bool
}

// Get returns a column's value, or false if it is NULL or there is no such
// column. Letter case in the name is ignored.
//
// Text is in UTF-8, binary strings are their bytes, numbers and BIT are in
// decimal, ENUM and SET are labels, JSON is compact, and TIMESTAMP is in UTC.
func (r Row) Get(column string) (text string, ok bool) {
	for i, name := range r.names {
		if strings.EqualFold(name, column) {
			return r.cells[i].text, r.cells[i].present
		}
	}
	return "", false
}

// Columns returns the names of the columns, in the table's order.
func (r Row) Columns() []string { return slices.Clone(r.names) }

// NewRow makes a row from column names, each followed by its value.
func NewRow(namesAndValues ...string) (r Row) {
	for pair := range slices.Chunk(namesAndValues, 2) {
		r.names, r.cells = append(r.names, pair[0]), append(r.cells, cell{pair[1], true})
	}
	return r
}
