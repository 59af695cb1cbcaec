package sqltap

import (
	"bufio"
	"io"
)

// The first byte of a reply.
const (
	markOK     = 0x00
	markInfile = 0xfb
	markEOF    = 0xfe
	markError  = 0xff
)

// headSize is enough of a payload for every field that the tap reads.
const headSize = 32

// replies streams the server's packets to the client. It looks only at the
// start of each, and allocates nothing.
type replies struct {
	in   *bufio.Reader
	out  *bufio.Writer
	caps capabilities
	mute bool // drop packets instead of passing them

	// The last packet: the size of its first chunk, and its first bytes.
	size int
	head [headSize]byte
}

func newReplies(server io.Reader, client io.Writer) *replies {
	out := bufio.NewWriterSize(client, bufferSize)
	return &replies{in: bufio.NewReaderSize(flushFirst{server, out}, bufferSize), out: out}
}

// flushFirst makes sure that nothing waits in out while the tap waits for more.
type flushFirst struct {
	in  io.Reader
	out *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.in.Read(p)
}

// pass moves one payload.
func (r *replies) pass() error {
	for first, size := true, maxChunk; size == maxChunk; first = false {
		header, err := r.in.Peek(headerSize)
		if err != nil {
			return err
		}
		size = chunkSize(header)
		if first {
			start, err := r.in.Peek(headerSize + min(size, headSize))
			if err != nil {
				return err
			}
			r.size = size
			copy(r.head[:], start[headerSize:])
		}
		if err := r.move(headerSize + size); err != nil {
			return err
		}
	}
	return nil
}

func (r *replies) move(n int) error {
	for n > 0 {
		part, err := r.in.Peek(min(n, max(r.in.Buffered(), 1)))
		if err != nil {
			return err
		}
		if !r.mute {
			if _, err := r.out.Write(part); err != nil {
				return err
			}
		}
		n -= len(part)
		_, _ = r.in.Discard(len(part))
	}
	return nil
}

func (r *replies) is(mark byte) bool { return r.size > 0 && r.head[0] == mark }

// isEnd tells the end of a list from a row that starts with the same byte,
// which must be of 16 MiB or more.
func (r *replies) isEnd() bool { return r.is(markEOF) && r.size < maxChunk }

func (r *replies) fields() fields { return fields{rest: r.head[:min(r.size, headSize)]} }

// status reads the flags of an OK or EOF packet.
func (r *replies) status() status {
	f := r.fields()
	f.take(1)
	if r.is(markEOF) && r.caps&capDeprecateEOF == 0 {
		f.take(2) // warnings
	} else {
		f.varying() // affected rows
		f.varying() // last insert id
	}
	return status(f.fixed(2))
}

// passDefinitions moves the definitions of n columns or parameters.
func (r *replies) passDefinitions(n uint64) error {
	if n > 0 && r.caps&capDeprecateEOF == 0 {
		n++
	}
	for ; n > 0 && !r.is(markError); n-- {
		if err := r.pass(); err != nil {
			return err
		}
	}
	return nil
}

// passRows moves packets up to and with the next EOF or error.
func (r *replies) passRows() error {
	for {
		if err := r.pass(); err != nil || r.isEnd() || r.is(markError) {
			return err
		}
	}
}

// passResultSet moves what follows a column count.
func (r *replies) passResultSet() error {
	f := r.fields()
	if err := r.passDefinitions(f.varying()); err != nil {
		return err
	}
	if r.is(markError) || r.isEnd() && r.status().has(statusCursor) {
		return nil
	}
	return r.passRows()
}

// passLogin moves the server's side of an authentication.
func (r *replies) passLogin() error {
	for {
		if err := r.pass(); err != nil || r.is(markOK) || r.is(markError) {
			return err
		}
	}
}

// passPrepared moves the reply to COM_STMT_PREPARE.
func (r *replies) passPrepared() (id, parameters uint64, err error) {
	if err := r.pass(); err != nil || r.is(markError) {
		return 0, 0, err
	}
	f := r.fields()
	f.take(1)
	id = f.fixed(4)
	columns := f.fixed(2)
	parameters = f.fixed(2)
	if f.short {
		return 0, 0, errMalformed
	}
	if err := r.passDefinitions(parameters); err != nil {
		return 0, 0, err
	}
	return id, parameters, r.passDefinitions(columns)
}

// swallow reads a reply of one packet that the client must not see.
func (r *replies) swallow() error {
	was := r.mute
	r.mute = true
	err := r.pass()
	r.mute = was
	return err
}
