package history

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// vocabulary is the spellings of some values, in lower case and with no
// separators. The most usual come first.
type vocabulary[T any] struct {
	words []spelling[T]
	want  string
}

type spelling[T any] struct {
	text  string
	value T
}

var (
	kinds = func() (v vocabulary[Kind]) {
		for k := Run; int(k) < len(kindNames); k++ {
			v.words = append(v.words, spelling[Kind]{k.String(), k})
		}
		v.want = "one of " + strings.Join(kindNames[Run:], ", ")
		return v
	}()
	// These include the constants of RocketMQ's Java, Spring and Go clients.
	decisions = vocabulary[Decision]{want: "commit, rollback or unknown", words: []spelling[Decision]{
		{"commit", Commit}, {"rollback", Rollback}, {"unknown", Unknown},
		{"commitmessage", Commit}, {"commitmessagestate", Commit}, {"committransaction", Commit}, {"committed", Commit},
		{"rollbackmessage", Rollback}, {"rollbackmessagestate", Rollback}, {"rollbacktransaction", Rollback}, {"rolledback", Rollback},
		{"unknow", Unknown}, {"unknowstate", Unknown}, {"unknownstate", Unknown}, {"unkonwstate", Unknown},
	}}
	outcomes = vocabulary[Outcome]{want: "committed or rolled_back", words: []spelling[Outcome]{
		{"committed", Committed}, {"rolledback", RolledBack},
		{"commit", Committed}, {"rollback", RolledBack}, {"aborted", RolledBack},
	}}
	booleans = vocabulary[bool]{want: "true or false", words: []spelling[bool]{
		{"true", true}, {"false", false}, {"1", true}, {"0", false}, {"yes", true}, {"no", false}, {"on", true}, {"off", false},
	}}
)

func (v *vocabulary[T]) parse(text []byte) (T, error) {
	if value, ok := v.find(text); ok {
		return value, nil
	}
	plain := make([]byte, 0, 32)
	for _, c := range text {
		switch {
		case 'A' <= c && c <= 'Z':
			plain = append(plain, c|0x20)
		case c != '_' && c != ' ' && (c != '-' || len(plain) == 0):
			plain = append(plain, c)
		}
	}
	value, ok := v.find(plain)
	if !ok {
		return value, errors.New("want " + v.want)
	}
	return value, nil
}

func (v *vocabulary[T]) find(text []byte) (value T, ok bool) {
	for i := range v.words {
		if w := &v.words[i]; len(w.text) == len(text) && w.text[0] == text[0] && w.text == string(text) {
			return w.value, true
		}
	}
	return value, false
}

func trimZeroFraction(text []byte) []byte {
	if whole, fraction, ok := bytes.Cut(text, []byte(".")); ok && len(bytes.Trim(fraction, "0")) == 0 {
		return whole
	}
	return text
}

func parseCount(text []byte) (uint64, error) {
	if n, digits := leadingDigits(text); digits == len(text) {
		return n, nil
	}
	n, err := strconv.ParseUint(string(trimZeroFraction(bytes.TrimSpace(text))), 10, 64)
	if err != nil {
		return 0, errors.New("want a whole number that is not negative")
	}
	return n, nil
}

// leadingDigits reads as many digits as cannot overflow.
func leadingDigits(text []byte) (n uint64, digits int) {
	for _, c := range text[:min(len(text), 18)] {
		if !isDigit(c) {
			break
		}
		n, digits = n*10+uint64(c-'0'), digits+1
	}
	return n, digits
}

// maxMillis is in the year 5138. A larger number is in some other unit.
const maxMillis = 1e14

var errNotNumber = errors.New("want a number of milliseconds")

// parseMillis rounds to the microsecond.
func parseMillis(text []byte) (Time, error) {
	if ms, digits := leadingDigits(text); digits > 0 && ms < maxMillis {
		rest := text[digits:]
		if len(rest) == 0 {
			return Time(ms * 1000), nil
		}
		if us, digits := leadingDigits(rest[1:]); rest[0] == '.' && digits == len(rest)-1 && digits <= 3 {
			return Time(ms*1000 + us*[...]uint64{0, 100, 10, 1}[digits]), nil
		}
	}
	if scanNumber(text, 0) != len(text) {
		return 0, errNotNumber
	}
	ms, _ := strconv.ParseFloat(string(text), 64) // out of range, it is infinite
	if math.Abs(ms) >= maxMillis {
		return 0, errors.New("too large for milliseconds; convert microseconds or nanoseconds first")
	}
	whole, fraction := math.Modf(ms)
	return Time(whole)*1000 + Time(math.Round(fraction*1000)), nil
}

// clock is a way to tell the time.
type clock uint8

const (
	absolute clock = 1 << iota
	zoneless
)

// dateLayouts all take a fraction after the seconds, with a point or a comma.
var dateLayouts = []struct {
	layout string
	clock  clock
}{
	{"2006-1-2 15:04:05", zoneless},
	{"2006-1-2 15:04:05Z07:00", absolute},
	{"2006-1-2 15:04:05Z0700", absolute},
	{"2006-1-2 15:04:05Z07", absolute},
	{"2006-1-2 15:04:05 Z07:00", absolute},
	{"2006-1-2 15:04:05 Z0700", absolute},
	{"2006-1-2 15:04:05 UTC", absolute},
	{"2006-1-2 15:04:05 GMT", absolute},
	{"2006-1-2 15:04:05 -0700 MST", absolute},
	{"2006-1-2 15:04Z07:00", absolute}, // Java leaves out seconds that are zero
	{"2006-1-2 15:04", zoneless},
	{"Mon, 2 Jan 2006 15:04:05 -0700", absolute},
	{"Mon, 2 Jan 2006 15:04:05 GMT", absolute},
}

func parseTime(v value) (Time, clock, error) {
	if t, err := parseMillis(bytes.TrimSpace(v.text)); v.form != quoted || !errors.Is(err, errNotNumber) {
		return t, absolute, err
	}
	text := string(v.text)
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return At(t), absolute, nil
	}
	text, _, _ = strings.Cut(strings.ToUpper(strings.TrimSpace(text)), "[") // Java adds the zone's name
	text = strings.Replace(text, "/", "-", 2)
	if i := strings.IndexByte(text, 'T'); i > 0 && isDigit(text[i-1]) {
		text = text[:i] + " " + text[i+1:]
	}
	for _, date := range dateLayouts {
		if t, err := time.Parse(date.layout, text); err == nil {
			return At(t), date.clock, nil
		}
	}
	return 0, 0, fmt.Errorf("want milliseconds, or a time with the year first, such as %q", "2026-01-31T15:04:05.123+08:00")
}
