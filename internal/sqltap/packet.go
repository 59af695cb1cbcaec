package sqltap

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

const (
	headerSize = 4
	// maxChunk is the most that one packet holds. A payload goes on in the next
	// packet until one is shorter.
	maxChunk = 1<<24 - 1
	// maxPayload is the highest max_allowed_packet that MySQL can be given.
	maxPayload = 1 << 30
	bufferSize = 16 << 10
)

var (
	errTooLarge  = errors.New("payload above 1 GiB")
	errMalformed = errors.New("malformed packet")
)

// packet is a whole payload, with the sequence number of its first chunk.
type packet struct {
	seq     byte
	payload []byte
}

// nextSeq is the sequence number of whatever answers p.
func (p packet) nextSeq() byte { return p.seq + byte(len(p.payload)/maxChunk) + 1 }

func chunkSize(header []byte) int {
	return int(header[0]) | int(header[1])<<8 | int(header[2])<<16
}

// readPacket reads one payload, reusing buf. Memory follows the bytes that
// arrive, not the length that is claimed.
func readPacket(r *bufio.Reader, buf []byte) (packet, error) {
	p := packet{payload: buf[:0]}
	for size := maxChunk; size == maxChunk; {
		header, err := r.Peek(headerSize)
		if err != nil {
			return packet{}, err
		}
		if len(p.payload) == 0 {
			p.seq = header[3]
		}
		size = chunkSize(header)
		end := len(p.payload) + size
		if end > maxPayload {
			return packet{}, errTooLarge
		}
		_, _ = r.Discard(headerSize)
		for have := len(p.payload); have < end; have = len(p.payload) {
			more := min(end-have, max(have, bufferSize))
			p.payload = slices.Grow(p.payload, more)[:have+more]
			if _, err := io.ReadFull(r, p.payload[have:]); err != nil {
				return packet{}, err
			}
		}
	}
	return p, nil
}

// writePacket frames p and flushes it.
func writePacket(w *bufio.Writer, p packet) error {
	for size := maxChunk; size == maxChunk; p.seq++ {
		size = min(len(p.payload), maxChunk)
		// The writer's first error is kept for Flush.
		_, _ = w.Write(append(w.AvailableBuffer(), byte(size), byte(size>>8), byte(size>>16), p.seq))
		_, _ = w.Write(p.payload[:size])
		p.payload = p.payload[size:]
	}
	return w.Flush()
}

// fields reads a payload from the front. Past its end it gives zeros and
// sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

// fixed reads a little-endian integer of n bytes.
func (f *fields) fixed(n uint64) uint64 {
	var b [8]byte
	copy(b[:], f.take(n))
	return binary.LittleEndian.Uint64(b[:])
}

// varying reads a length-encoded integer.
func (f *fields) varying() uint64 {
	switch first := f.fixed(1); first {
	case 0xfc:
		return f.fixed(2)
	case 0xfd:
		return f.fixed(3)
	case 0xfe:
		return f.fixed(8)
	default:
		return first
	}
}

// text reads a length-encoded string.
func (f *fields) text() []byte { return f.take(f.varying()) }
