package sqltap

import "bytes"

type tokenKind uint8

const (
	tokenEnd   tokenKind = iota // a semicolon, or the end of the text
	tokenWord                   // a keyword, a bare name or a number
	tokenQuote                  // a string or a quoted name, without its quotes
	tokenMark                   // any other character
)

// words splits SQL into tokens, passing over white space and comments. The
// body of a /*! comment is code, as it is to MySQL. A copy is a bookmark.
type words struct {
	sql         []byte
	backslashes bool // whether a backslash escapes, in strings
	pos         int  // just past the current token
	inCode      bool // within /*! */

	kind  tokenKind
	token []byte
}

// is reports whether the current token is one of these lower-case keywords.
func (w *words) is(keywords ...string) bool {
	if w.kind != tokenWord {
		return false
	}
	for _, k := range keywords {
		if len(k) == len(w.token) && bytes.EqualFold(w.token, []byte(k)) {
			return true
		}
	}
	return false
}

func (w *words) isMark(c byte) bool { return w.kind == tokenMark && w.token[0] == c }

func (w *words) isName() bool { return w.kind == tokenWord || w.kind == tokenQuote }

// skip passes over any run of these keywords.
func (w *words) skip(keywords ...string) {
	for w.is(keywords...) {
		w.next()
	}
}

// next moves on by one token, but never past the end of a statement.
func (w *words) next() {
	if w.kind != tokenEnd {
		w.scan()
	}
}

// over is next, except that it takes a whole parenthesis as one token.
func (w *words) over() {
	for depth := 0; w.kind != tokenEnd; {
		if w.isMark('(') {
			depth++
		} else if w.isMark(')') {
			depth--
		}
		w.scan()
		if depth <= 0 {
			return
		}
	}
}

// finish moves to the end of the statement.
func (w *words) finish() {
	if w.kind != tokenEnd && bytes.IndexByte(w.sql[w.pos:], ';') < 0 {
		w.pos = len(w.sql)
	}
	for w.kind != tokenEnd {
		w.scan()
	}
}

func (w *words) scan() {
	w.skipBlank()
	rest := w.sql[w.pos:]
	if len(rest) == 0 {
		w.kind, w.token = tokenEnd, nil
		return
	}
	n := 1
	switch c := rest[0]; {
	case c == ';':
		w.kind = tokenEnd
	case c == '\'' || c == '"' || c == '`':
		n = closingQuote(rest, w.backslashes && c != '`')
		w.kind, w.token = tokenQuote, rest[1:n]
		w.pos += min(n+1, len(rest))
		return
	case isWordByte(c):
		for n < len(rest) && isWordByte(rest[n]) {
			n++
		}
		w.kind = tokenWord
	default:
		w.kind = tokenMark
	}
	w.token = rest[:n]
	w.pos += n
}

func (w *words) skipBlank() {
	for w.pos < len(w.sql) {
		rest := w.sql[w.pos:]
		switch c := rest[0]; {
		case c <= ' ':
			w.pos++
		case c == '#', hasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			w.skipPast("\n")
		case hasPrefix(rest, "/*!"):
			w.pos = len(w.sql) - len(bytes.TrimLeft(rest[3:], "0123456789"))
			w.inCode = true
		case hasPrefix(rest, "/*"):
			w.pos += 2
			w.skipPast("*/")
		case w.inCode && hasPrefix(rest, "*/"):
			w.pos += 2
			w.inCode = false
		default:
			return
		}
	}
}

func (w *words) skipPast(end string) {
	_, after, _ := bytes.Cut(w.sql[w.pos:], []byte(end))
	w.pos = len(w.sql) - len(after)
}

// closingQuote finds the quote that closes text[0], or else the end of text.
func closingQuote(text []byte, backslashes bool) int {
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && backslashes:
			i++
		case c != text[0]:
		case i+1 < len(text) && text[i+1] == c:
			i++
		default:
			return i
		}
	}
	return len(text)
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
}
