package binlog

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode/utf32"
)

// layout is how to read the rows of one table.
type layout struct {
	version layoutVersion
	names   []string
	columns []column
}

type layoutVersion struct {
	file    string
	tableID uint64
}

type column struct {
	kind    columnKind
	labels  []string // of an ENUM or a SET, in the column's character set
	charset charset
	width   int // of a BINARY, whose trailing zeros the binlog leaves out
}

type columnKind uint8

const (
	plainColumn columnKind = iota
	enumColumn
	setColumn
	bitColumn
)

func newLayout(version layoutVersion, table *replication.TableMapEvent, charsets map[uint64]string) (*layout, error) {
	names := table.ColumnNameString()
	if len(names) != len(table.ColumnType) {
		return nil, errors.New("its columns were logged without names: binlog_row_metadata is not FULL")
	}
	l := &layout{version: version, names: names, columns: make([]column, len(names))}
	for i, collation := range table.CollationMap() {
		l.columns[i].charset = newCharset(charsets[collation])
		if table.ColumnType[i] == mysql.MYSQL_TYPE_STRING && charsets[collation] == "binary" {
			l.columns[i].width = int(table.ColumnMeta[i] & 0xff)
		}
	}
	for i, collation := range table.EnumSetCollationMap() {
		l.columns[i].charset = newCharset(charsets[collation])
	}
	for i, labels := range table.EnumStrValueMap() {
		l.columns[i].kind, l.columns[i].labels = enumColumn, labels
	}
	for i, labels := range table.SetStrValueMap() {
		l.columns[i].kind, l.columns[i].labels = setColumn, labels
	}
	for i, kind := range table.ColumnType {
		if kind == mysql.MYSQL_TYPE_BIT {
			l.columns[i].kind = bitColumn
		}
	}
	return l, nil
}

// row converts values as go-mysql decodes them.
func (l *layout) row(values []any) (Row, error) {
	if len(values) != len(l.columns) {
		return Row{}, fmt.Errorf("a row has %d columns, not %d", len(values), len(l.columns))
	}
	cells := make([]cell, len(values))
	for i, value := range values {
		if value == nil {
			continue
		}
		text, err := l.columns[i].text(value)
		if err != nil {
			return Row{}, fmt.Errorf("column %s: %w", l.names[i], err)
		}
		cells[i] = cell{text, true}
	}
	return Row{l.names, cells}, nil
}

func (c column) text(value any) (string, error) {
	switch v := value.(type) {
	case string:
		// It points into the event, which a kept id must not keep alive.
		return c.charset.decode(strings.Clone(v) + strings.Repeat("\x00", max(c.width-len(v), 0)))
	case []byte:
		return c.charset.decode(string(v))
	case int64:
		return c.number(v)
	case int, int8, int16, int32, uint8, uint16, uint32, uint64:
		return fmt.Sprint(v), nil
	case float32:
		return strconv.FormatFloat(float64(v), 'f', -1, 32), nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	}
	return "", fmt.Errorf("a value of type %T cannot be read", value)
}

func (c column) number(n int64) (string, error) {
	switch c.kind {
	case enumColumn:
		if n == 0 {
			return "", nil // what a lax SQL mode stores for a wrong label
		}
		if n > int64(len(c.labels)) {
			return "", fmt.Errorf("value %d of an ENUM of %d labels", n, len(c.labels))
		}
		return c.charset.decode(c.labels[n-1])
	case setColumn:
		var members []string
		for i, label := range c.labels {
			if n>>i&1 == 0 {
				continue
			}
			member, err := c.charset.decode(label)
			if err != nil {
				return "", err
			}
			members = append(members, member)
		}
		return strings.Join(members, ","), nil
	case bitColumn:
		return strconv.FormatUint(uint64(n), 10), nil
	default:
		return strconv.FormatInt(n, 10), nil
	}
}

// charset turns a column's bytes into UTF-8. The zero value changes nothing.
type charset struct {
	name     string
	encoding encoding.Encoding // nil if there is none for name
}

// standardNames has the character sets that MySQL names in its own way.
var standardNames = map[string]string{
	"ucs2": "utf-16be", "utf16": "utf-16be", "utf16le": "utf-16le",
	"cp932": "sjis", "ujis": "euc-jp", "eucjpms": "euc-jp", "euckr": "euc-kr",
	"koi8r": "koi8-r", "koi8u": "koi8-u", "latin7": "iso-8859-13", "tis620": "tis-620", "macroman": "macintosh",
}

func newCharset(name string) charset {
	switch name {
	case "utf8mb4", "utf8mb3", "utf8", "ascii", "binary":
		return charset{}
	case "utf32":
		return charset{name, utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}
	}
	known, _ := htmlindex.Get(cmp.Or(standardNames[name], name))
	return charset{cmp.Or(name, "unknown"), known}
}

func (c charset) decode(raw string) (string, error) {
	switch {
	case c.encoding != nil:
		return c.encoding.NewDecoder().String(raw)
	case c.name != "" && strings.ContainsFunc(raw, func(r rune) bool { return r >= utf8.RuneSelf }):
		return "", fmt.Errorf("text in the character set %s cannot be read", c.name)
	}
	return raw, nil
}
