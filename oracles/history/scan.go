package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

// This file splits a line into the members of its object, which is most of the
// work of reading a history. Whatever is rare (escapes, nesting, the wording of
// errors) is left to the JSON libraries.

// value is a member's value: the content of a string, or else its JSON text.
type value struct {
	text []byte
	form form
}

type form uint8

const (
	null form = iota
	quoted
	number
	other // true, false, an array or an object
)

// scanObject hands each member of the object in line to d.member, and reports
// whether line was one JSON object.
func (d *decoder) scanObject(line []byte) bool {
	i := skipSpace(line, 0)
	if byteAt(line, i) != '{' {
		return false
	}
	if i = skipSpace(line, i+1); byteAt(line, i) == '}' {
		return skipSpace(line, i+1) == len(line)
	}
	for {
		var key []byte
		var v value
		if key, i = scanString(line, i); i < 0 {
			return false
		}
		if i = skipSpace(line, i); byteAt(line, i) != ':' {
			return false
		}
		if v, i = scanValue(line, skipSpace(line, i+1)); i < 0 {
			return false
		}
		d.member(key, v)
		switch i = skipSpace(line, i); byteAt(line, i) {
		case ',':
			i = skipSpace(line, i+1)
		case '}':
			return skipSpace(line, i+1) == len(line)
		default:
			return false
		}
	}
}

func byteAt(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\t' || b[i] == '\r') {
		i++
	}
	return i
}

// The scan functions read what starts at b[i], and return the index after it, or -1.

func scanValue(b []byte, i int) (value, int) {
	switch c := byteAt(b, i); {
	case c == '"':
		text, end := scanString(b, i)
		return value{text, quoted}, end
	case c == '-' || isDigit(c):
		end := scanNumber(b, i)
		return value{b[i:max(i, end)], number}, end
	case c == '{' || c == '[':
		end := scanNested(b, i)
		return value{b[i:max(i, end)], other}, end
	}
	for _, literal := range [...]string{"true", "false", "null"} {
		if end := i + len(literal); end <= len(b) && string(b[i:end]) == literal {
			if literal == "null" {
				return value{}, end
			}
			return value{b[i:end], other}, end
		}
	}
	return value{}, -1
}

func scanString(b []byte, i int) ([]byte, int) {
	if byteAt(b, i) != '"' {
		return nil, -1
	}
	rest := b[i+1:]
	for n, c := range rest {
		if !endsPlainText[c] {
			continue
		}
		if c == '"' {
			return rest[:n], i + n + 2
		}
		break
	}
	end := stringEnd(b, i)
	if end < 0 || !json.Valid(b[i:end]) {
		return nil, -1
	}
	return []byte(gjson.ParseBytes(b[i:end]).Str), end
}

func stringEnd(b []byte, i int) int {
	for i++; i < len(b); i++ {
		switch b[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return -1
}

func scanNested(b []byte, start int) int {
	depth := 0
	for i := start; i < len(b); i++ {
		switch b[i] {
		case '"':
			if i = stringEnd(b, i) - 1; i < 0 {
				return -1
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				if !json.Valid(b[start : i+1]) {
					return -1
				}
				return i + 1
			}
		}
	}
	return -1
}

func scanNumber(b []byte, i int) int {
	if byteAt(b, i) == '-' {
		i++
	}
	if byteAt(b, i) == '0' {
		i++
	} else {
		i = scanDigits(b, i)
	}
	if byteAt(b, i) == '.' {
		i = scanDigits(b, i+1)
	}
	if byteAt(b, i)|0x20 == 'e' {
		if i++; byteAt(b, i) == '+' || byteAt(b, i) == '-' {
			i++
		}
		i = scanDigits(b, i)
	}
	return i
}

func scanDigits(b []byte, start int) int {
	i := start
	for i < len(b) && isDigit(b[i]) {
		i++
	}
	if i == start {
		return -1
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// whyNotObject explains a line that scanObject refused.
func whyNotObject(line []byte) error {
	const want = "a history has one JSON object on each line"
	if err := json.Unmarshal(line, new(json.RawMessage)); err != nil {
		if bytes.Contains(line, []byte("}\r{")) {
			return errors.New("the lines end in CR alone; save the file with LF or CRLF")
		}
		return fmt.Errorf("not valid JSON (%w); %s", err, want)
	}
	return errors.New("not a JSON object; " + want)
}

// isCutOff reports whether line is the start of a JSON object, and no more.
// After a power cut, a file may also end in zeros.
func isCutOff(line []byte) bool {
	text := bytes.TrimSpace(bytes.TrimRight(line, "\x00"))
	if len(text) < len(bytes.TrimSpace(line)) && (len(text) == 0 || json.Valid(text)) {
		return true
	}
	err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage))
	return byteAt(text, 0) == '{' && errors.Is(err, io.ErrUnexpectedEOF)
}
