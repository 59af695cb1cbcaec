package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes   = 1 << 20
	maxSchemaBytes = 16 << 20
	maxNesting     = 16
)

// document is a TOML file being read. It keeps the first error, so that readers
// can go on without checking after each key.
type document struct {
	name string
	text []byte
	root *position
	err  error
}

// position is where a key or an element of a list was written.
type position struct {
	offset int
	keys   map[string]*position
	items  int // how many [[tables]] of this name have been seen
}

// readFile reads up to limit bytes, and refuses more. Its errors leave out the path.
func readFile(path string, limit int64) (data []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err = io.ReadAll(io.LimitReader(f, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", limit>>20)
	}
	return data, err
}

// decodeText honours a byte order mark and turns CRLF into LF.
func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}

// parseDocument checks the syntax and returns the top-level table.
func parseDocument(name string, data []byte) (*table, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", name, maxFileBytes>>20)
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	doc := &document{name: name, text: text, root: &position{offset: -1}}
	doc.locate()
	if doc.err != nil {
		return nil, doc.err
	}
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := syntax.Position()
			return nil, fmt.Errorf("%s:%d: not valid %w", name, line, nameStrayCharacter(err, text, line, column))
		}
		return nil, fmt.Errorf("%s: not valid %w", name, err)
	}
	return value{doc: doc, at: doc.root, raw: values}.table(), nil
}

// nameStrayCharacter rewords a syntax error at a character outside ASCII, such as
// a pasted no-break space or curly quote, of which the parser names only the first byte.
func nameStrayCharacter(err error, text []byte, line, column int) error {
	lines := bytes.Split(text, []byte("\n"))
	if line < 1 || line > len(lines) || column < 1 || column > len(lines[line-1]) {
		return err
	}
	if r, size := utf8.DecodeRune(lines[line-1][column-1:]); size > 1 {
		return fmt.Errorf("toml: unexpected %q (%U); type plain spaces, quotes and punctuation, and put other text in quotes", r, r)
	}
	return err
}

func (d *document) fail(at *position, format string, args ...any) {
	if d.err != nil {
		return
	}
	where := d.name
	if at.offset >= 0 {
		where += ":" + strconv.Itoa(1+bytes.Count(d.text[:at.offset], []byte("\n")))
	}
	d.err = fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// locate notes where every key is. The decoder reports syntax errors.
func (d *document) locate() {
	var parser unstable.Parser
	parser.Reset(d.text)
	current := d.root
	for parser.NextExpression() && d.err == nil {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			d.locateValue(current, node, 0)
			continue
		}
		current, _ = d.locateKey(d.root, node, 0)
	}
}

// locateKey follows a dotted key, or a table's header, from the given table.
func (d *document) locateKey(at *position, node *unstable.Node, depth int) (*position, int) {
	for parts := node.Key(); parts.Next() && d.err == nil; {
		offset := int(parts.Node().Raw.Offset)
		at = at.add(string(parts.Node().Data), offset)
		if parts.IsLast() && node.Kind == unstable.ArrayTable {
			at.items++
		}
		if at.items > 0 {
			at = at.add(strconv.Itoa(at.items-1), offset)
		}
		if depth++; depth > maxNesting {
			d.fail(at, "nested deeper than the limit of %d", maxNesting)
		}
	}
	return at, depth
}

func (d *document) locateValue(at *position, node *unstable.Node, depth int) {
	if depth > maxNesting {
		d.fail(at, "nested deeper than the limit of %d", maxNesting)
		return
	}
	if node.Kind == unstable.KeyValue {
		at, depth = d.locateKey(at, node, depth)
		node = node.Value()
	}
	children := node.Children()
	for i := 0; children.Next(); i++ {
		child, within := children.Node(), at
		if node.Kind == unstable.Array {
			within = at.add(strconv.Itoa(i), max(at.offset, int(child.Raw.Offset)))
		}
		d.locateValue(within, child, depth+1)
	}
}

func (p *position) add(key string, offset int) *position {
	if p.keys == nil {
		p.keys = map[string]*position{}
	}
	if p.keys[key] == nil {
		p.keys[key] = &position{offset: offset}
	}
	return p.keys[key]
}

// of is the position of a key, or of its table if the key was not written.
func (p *position) of(key string) *position {
	if at := p.keys[key]; at != nil {
		return at
	}
	return p
}
