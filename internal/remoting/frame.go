// Package remoting speaks RocketMQ's wire protocol: frames in both header
// encodings, stored messages, and a small client for the harness's own requests.
package remoting

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// MaxFrame is RocketMQ's own limit on the size of a frame.
const MaxFrame = 16 << 20

const (
	prefixSize   = 8 // frame length, header encoding, header length
	jsonHeader   = 0
	binaryHeader = 1
	flagResponse = 1
	flagOneWay   = 2
	languageGo   = 9
	version531   = 475
)

// ErrMalformed marks bytes that are not RocketMQ's protocol.
var ErrMalformed = errors.New("not a RocketMQ frame")

// Raw is one whole frame as it crosses the wire.
type Raw []byte

// Read reads the next frame, into buf if it fits.
func Read(r io.Reader, buf Raw) (Raw, error) {
	buf = slices.Grow(buf[:0], prefixSize)[:prefixSize]
	if _, err := io.ReadFull(r, buf); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(buf))
	if size > MaxFrame || buf.bodyStart() > size+4 {
		return nil, fmt.Errorf("%w: it starts with % x", ErrMalformed, []byte(buf))
	}
	buf = slices.Grow(buf, size-4)[:size+4]
	_, err := io.ReadFull(r, buf[prefixSize:])
	return buf, err
}

func (r Raw) bodyStart() int {
	return prefixSize + int(binary.BigEndian.Uint32(r[4:])&0xffffff)
}

// WithBody returns a copy of r with the same header and another body.
func (r Raw) WithBody(body []byte) Raw {
	out := slices.Concat(r[:r.bodyStart()], body)
	binary.BigEndian.PutUint32(out, uint32(len(out)-4))
	return out
}

// Field is one named value of a header.
type Field struct{ Key, Value string }

// Fields are the named values of a header.
type Fields []Field

// Get returns the value of key, or "".
func (f Fields) Get(key string) string {
	for _, field := range f {
		if field.Key == key {
			return field.Value
		}
	}
	return ""
}

// Int returns the value of key, or 0 if it is not a number.
func (f Fields) Int(key string) int64 {
	n, _ := strconv.ParseInt(f.Get(key), 10, 64)
	return n
}

// Number makes a numeric field.
func Number[N int | int64](key string, n N) Field {
	return Field{key, strconv.FormatInt(int64(n), 10)}
}

// Frame is a request or a response.
type Frame struct {
	Code   int
	Opaque int32 // pairs a response with its request
	Flag   int32
	Remark string
	Fields Fields
	Body   []byte
}

// IsResponse reports whether f answers a request.
func (f *Frame) IsResponse() bool { return f.Flag&flagResponse != 0 }

// IsOneWay reports whether f is a request that gets no response.
func (f *Frame) IsOneWay() bool { return f.Flag&flagOneWay != 0 }

// Decode fills f from a frame that Read returned. It reuses f.Fields, and
// f.Body points into r.
func (f *Frame) Decode(r Raw) error {
	header := r[prefixSize:r.bodyStart()]
	*f = Frame{Fields: f.Fields[:0], Body: r[r.bodyStart():]}
	switch r[4] {
	case jsonHeader:
		return f.decodeJSON(string(header))
	case binaryHeader:
		return f.decodeBinary(string(header))
	default:
		return fmt.Errorf("%w: header encoding %d", ErrMalformed, r[4])
	}
}

func (f *Frame) decodeJSON(header string) error {
	hasCode := false
	gjson.Parse(header).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "code":
			f.Code, hasCode = int(value.Int()), true
		case "opaque":
			f.Opaque = int32(value.Int())
		case "flag":
			f.Flag = int32(value.Int())
		case "remark":
			f.Remark = value.Str
		case "extFields":
			if value.IsObject() {
				value.ForEach(func(key, value gjson.Result) bool {
					f.Fields = append(f.Fields, Field{key.Str, value.String()})
					return true
				})
			}
		}
		return true
	})
	if !hasCode {
		return fmt.Errorf("%w: its JSON header has no code", ErrMalformed)
	}
	return nil
}

func (f *Frame) decodeBinary(header string) error {
	c := cursor[string]{rest: header}
	f.Code = int(c.number(2))
	c.take(3) // language and version
	f.Opaque = int32(c.number(4))
	f.Flag = int32(c.number(4))
	f.Remark = c.sized(4)
	entries := cursor[string]{rest: c.sized(4)}
	for len(entries.rest) > 0 {
		f.Fields = append(f.Fields, Field{entries.sized(2), entries.sized(4)})
	}
	if c.short || entries.short {
		return fmt.Errorf("%w: its binary header is cut short", ErrMalformed)
	}
	return nil
}

// Append encodes f, with a binary header, onto buf.
func (f *Frame) Append(buf []byte) []byte {
	be, start := binary.BigEndian, len(buf)
	buf = append(buf, make([]byte, prefixSize)...)
	buf = be.AppendUint16(buf, uint16(f.Code&math.MaxUint16))
	buf = be.AppendUint16(append(buf, languageGo), version531)
	buf = be.AppendUint32(buf, uint32(f.Opaque))
	buf = be.AppendUint32(buf, uint32(f.Flag))
	buf = append(be.AppendUint32(buf, uint32(len(f.Remark))), f.Remark...)
	entries := len(buf)
	buf = be.AppendUint32(buf, 0)
	for _, field := range f.Fields {
		buf = append(be.AppendUint16(buf, uint16(len(field.Key))), field.Key...)
		buf = append(be.AppendUint32(buf, uint32(len(field.Value))), field.Value...)
	}
	be.PutUint32(buf[entries:], uint32(len(buf)-entries-4))
	be.PutUint32(buf[start+4:], binaryHeader<<24|uint32(len(buf)-start-prefixSize))
	buf = append(buf, f.Body...)
	be.PutUint32(buf[start:], uint32(len(buf)-start-4))
	return buf
}
