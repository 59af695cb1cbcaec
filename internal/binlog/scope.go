package binlog

import (
	"slices"
	"strings"
	"unicode"

	"github.com/go-mysql-org/go-mysql/replication"
)

// scope is the tables that are followed, and what is needed to read them.
type scope struct {
	database     string
	foldDatabase bool              // whether the server ignores case in its name
	tables       []string          // empty for all
	charsets     map[uint64]string // by collation id
}

func (s *scope) isDatabase(name string) bool {
	return name == s.database || s.foldDatabase && strings.EqualFold(name, s.database)
}

// follows reports whether a table is followed, and under which name.
func (s *scope) follows(table *replication.TableMapEvent) (string, bool) {
	if !s.isDatabase(string(table.Schema)) {
		return "", false
	}
	name := string(table.Table)
	if i := slices.IndexFunc(s.tables, func(t string) bool { return strings.EqualFold(t, name) }); i >= 0 {
		return s.tables[i], true
	}
	return name, len(s.tables) == 0
}

// mayTouch reports whether a statement, run in the database current, could
// change a followed table. Any in the database could, through a trigger.
func (s *scope) mayTouch(current, statement string) bool {
	qualifier := strings.ToLower(s.database) + "."
	bare := strings.Map(func(r rune) rune {
		if r == '`' || r == '"' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, statement)
	return s.isDatabase(current) || strings.Contains(bare, qualifier)
}
