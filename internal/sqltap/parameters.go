package sqltap

import (
	"math"
	"slices"
	"strconv"
)

// Types of the binary protocol that are not sent as a length and a string.
const (
	typeTiny      = 0x01
	typeShort     = 0x02
	typeLong      = 0x03
	typeFloat     = 0x04
	typeDouble    = 0x05
	typeNull      = 0x06
	typeTimestamp = 0x07
	typeLongLong  = 0x08
	typeInt24     = 0x09
	typeDate      = 0x0a
	typeTime      = 0x0b
	typeDateTime  = 0x0c
	typeYear      = 0x0d

	flagUnsigned = 0x80
	// flagCountFollows, in an execution's flags, announces a count of
	// parameters although the statement has none of its own.
	flagCountFollows = 0x08
	maxParameters    = 1 << 17 // 65,535 placeholders, and attributes
)

// prepared is a statement that the server has prepared.
type prepared struct {
	statement
	parameters uint64
	// types is the list of types as the client last sent it. Clients send it
	// once and then leave it out.
	types []byte
	// typesOwed is set if types came with an execution that the tap failed, so
	// that the server has not seen them.
	typesOwed bool
	longData  map[uint64][]byte
}

// queryText returns the SQL of a COM_QUERY, which follows its attributes.
func queryText(payload []byte, caps capabilities) []byte {
	f := fields{rest: payload[1:]}
	if caps&capQueryAttributes == 0 {
		return f.rest
	}
	count := f.varying()
	f.varying() // parameter sets: always one
	if count > maxParameters {
		return nil
	}
	if count > 0 {
		nulls := f.take((count + 7) / 8)
		f.take(1) // types follow: always so
		types := fields{rest: takeTypes(&f, count, caps)}
		for i := uint64(0); i < count && !f.short; i++ {
			if kind, flags := nextType(&types, caps); !isNull(nulls, i) {
				appendValue(nil, &f, kind, flags)
			}
		}
	}
	return f.rest
}

// bind reads a COM_STMT_EXECUTE. It appends the parameters to text, and returns
// the payload for the server: the same, unless types are owed.
func (p *prepared) bind(text, payload []byte, caps capabilities) (withValues, forward []byte) {
	longData := p.longData
	p.longData = nil
	f := fields{rest: payload}
	f.take(1 + 4) // command, statement
	flags := f.fixed(1)
	f.take(4) // iterations
	count := p.parameters
	if caps&capQueryAttributes != 0 && (count > 0 || flags&flagCountFollows != 0) {
		count = f.varying()
	}
	if count == 0 || count > maxParameters {
		return text, payload
	}
	nulls := f.take((count + 7) / 8)
	flagAt := len(payload) - len(f.rest)
	if f.fixed(1) != 0 {
		p.types = append(p.types[:0], takeTypes(&f, count, caps)...)
	} else if p.typesOwed && !f.short {
		payload = slices.Concat(payload[:flagAt], []byte{1}, p.types, f.rest)
	}
	types := fields{rest: p.types}
	// Query attributes come after the statement's own parameters.
	for i := uint64(0); i < min(count, p.parameters) && !f.short && len(types.rest) > 0; i++ {
		kind, flags := nextType(&types, caps)
		text = append(text, '\n')
		if data, sent := longData[i]; sent {
			text = append(text, data...)
		} else if !isNull(nulls, i) {
			text = appendValue(text, &f, kind, flags)
		}
	}
	return text, payload
}

// addLongData reads a COM_STMT_SEND_LONG_DATA, from after its statement id.
func (p *prepared) addLongData(f fields) {
	i := f.fixed(2)
	if f.short || i >= p.parameters || len(p.longData[i])+len(f.rest) > maxPayload {
		return
	}
	if p.longData == nil {
		p.longData = map[uint64][]byte{}
	}
	p.longData[i] = append(p.longData[i], f.rest...)
}

func isNull(bitmap []byte, i uint64) bool { return bitmap[i/8]&(1<<(i%8)) != 0 }

func takeTypes(f *fields, count uint64, caps capabilities) []byte {
	start := f.rest
	for ; count > 0 && !f.short; count-- {
		nextType(f, caps)
	}
	return start[:len(start)-len(f.rest)]
}

func nextType(f *fields, caps capabilities) (kind, flags uint64) {
	kind, flags = f.fixed(1), f.fixed(1)
	if caps&capQueryAttributes != 0 {
		f.text() // name
	}
	return kind, flags
}

// appendValue reads one value, and appends its text if it could be an id.
func appendValue(text []byte, f *fields, kind, flags uint64) []byte {
	var size uint64
	switch kind {
	case typeTiny:
		size = 1
	case typeShort, typeYear:
		size = 2
	case typeLong, typeInt24:
		size = 4
	case typeLongLong:
		size = 8
	case typeFloat:
		f.take(4)
		return text
	case typeDouble:
		// JavaScript clients bind every number as a double.
		return strconv.AppendFloat(text, math.Float64frombits(f.fixed(8)), 'f', -1, 64)
	case typeTimestamp, typeDate, typeTime, typeDateTime:
		f.text()
		return text
	case typeNull:
		return text
	default:
		return append(text, f.text()...)
	}
	n := f.fixed(size)
	if flags&flagUnsigned != 0 {
		return strconv.AppendUint(text, n, 10)
	}
	unused := 64 - 8*size
	return strconv.AppendInt(text, int64(n<<unused)>>unused, 10)
}
