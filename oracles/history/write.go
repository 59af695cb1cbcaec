package history

import (
	"bufio"
	"encoding/json"
	"io"
	"strconv"
)

// Writer writes events as JSON Lines. It is not safe for concurrent use.
type Writer struct {
	out  *bufio.Writer
	line []byte
}

// NewWriter returns a Writer that buffers its output to w.
func NewWriter(w io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(w, 64<<10)} }

// Write adds one line. Only a Run event makes it allocate.
func (w *Writer) Write(e Event) error {
	w.line = appendEvent(w.line[:0], &e)
	if e.Kind == Run {
		var header Header
		if e.Header != nil {
			header = *e.Header
		}
		header.Format = Format
		fields, err := json.Marshal(header)
		if err != nil {
			return err
		}
		w.line = append(append(w.line, ','), fields[1:len(fields)-1]...)
	}
	w.line = append(w.line, '}', '\n')
	_, err := w.out.Write(w.line)
	return err
}

// Flush hands all that is buffered to the underlying writer.
func (w *Writer) Flush() error { return w.out.Flush() }

// appendEvent appends an object without its closing brace.
func appendEvent(b []byte, e *Event) []byte {
	b = appendMillis(append(b, `{"t":`...), int64(e.T))
	b = appendText(b, `,"kind":`, e.Kind.String())
	b = appendText(b, `,"topic":`, e.Topic)
	b = appendText(b, `,"id":`, e.ID)
	b = appendText(b, `,"half":`, e.Half)
	b = appendText(b, `,"plan":`, e.Plan)
	b = appendText(b, `,"name":`, e.Name)
	switch e.Kind {
	case End, Answer:
		b = appendText(b, `,"decision":`, e.Decision.String())
	case Local:
		b = appendText(b, `,"outcome":`, e.Outcome.String())
	case Transition:
		b = appendFlag(b, `,"from":""`, e.From == "")
	case Fault, Registered:
		b = strconv.AppendBool(append(b, `,"on":`...), e.On)
	}
	b = appendCount(b, `,"n":`, uint64(max(e.N, 0)))
	b = appendFlag(b, `,"dropped":true`, e.Dropped)
	b = appendFlag(b, `,"copy":true`, e.Copy)
	b = appendFlag(b, `,"warmup":true`, e.Warmup)
	if us := e.Delay.Microseconds(); us != 0 {
		b = appendMillis(append(b, `,"delay_ms":`...), us)
	}
	b = appendText(b, `,"consumer":`, e.Consumer)
	b = appendText(b, `,"producer":`, e.Producer)
	b = appendText(b, `,"group":`, e.Group)
	b = appendText(b, `,"entity":`, e.Entity)
	b = appendCount(b, `,"version":`, e.Version)
	b = appendText(b, `,"digest":`, e.Digest)
	if e.HasDue {
		b = appendMillis(append(b, `,"due":`...), int64(e.Due))
	}
	b = appendText(b, `,"from":`, e.From)
	b = appendText(b, `,"to":`, e.To)
	b = appendText(b, `,"reason":`, e.Reason)
	b = appendText(b, `,"source":`, e.Source)
	return appendCount(b, `,"seq":`, e.Seq)
}

func appendFlag(b []byte, field string, set bool) []byte {
	if !set {
		return b
	}
	return append(b, field...)
}

func appendCount(b []byte, key string, n uint64) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendUint(append(b, key...), n, 10)
}

func appendMillis(b []byte, micros int64) []byte {
	us := uint64(micros)
	if micros < 0 {
		b, us = append(b, '-'), -us
	}
	b = strconv.AppendUint(b, us/1000, 10)
	if f := us % 1000; f != 0 {
		b = append(b, '.', '0'+byte(f/100), '0'+byte(f/10%10), '0'+byte(f%10))
	}
	return b
}

// appendText passes bytes that are not UTF-8 through: replacing them would
// make two different binary keys one id.
func appendText(b []byte, key, s string) []byte {
	if s == "" {
		return b
	}
	const hex = "0123456789abcdef"
	b = append(append(b, key...), '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if !endsPlainText[c] {
			continue
		}
		b, start = append(b, s[start:i]...), i+1
		if c < ' ' {
			b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		} else {
			b = append(b, '\\', c)
		}
	}
	return append(append(b, s[start:]...), '"')
}

// endsPlainText marks the bytes that cannot stand for themselves in a JSON string.
var endsPlainText = func() (table [256]bool) {
	for c := range ' ' {
		table[c] = true
	}
	table['"'], table['\\'] = true, true
	return table
}()
