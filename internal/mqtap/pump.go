package mqtap

import (
	"bufio"
	"io"
	"sync"

	"github.com/checkback/checkback/internal/remoting"
)

const bufferSize = 32 << 10

// handler deals with one frame. Both arguments are reused for the next.
type handler func(remoting.Raw, *remoting.Frame) error

// outlet writes whole frames to one side of a link, from any goroutine.
type outlet struct {
	mu sync.Mutex
	w  *bufio.Writer
}

func newOutlet(w io.Writer) *outlet { return &outlet{w: bufio.NewWriterSize(w, bufferSize)} }

func (o *outlet) put(raw remoting.Raw) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.w.Write(raw)
	return err
}

func (o *outlet) flush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.w.Flush()
}

// flushingReader flushes an outlet before each read that could block, so that
// frames that arrived together leave together and none waits for a later one.
type flushingReader struct {
	from io.Reader
	to   *outlet
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.to.flush(); err != nil {
		return 0, err
	}
	return r.from.Read(p)
}

// pump gives each frame to handle, until there is an error.
func pump(from io.Reader, to *outlet, handle handler) error {
	r := bufio.NewReaderSize(flushingReader{from, to}, bufferSize)
	var raw remoting.Raw
	var f remoting.Frame
	for {
		var err error
		if raw, err = remoting.Read(r, raw); err != nil {
			return err
		}
		if err = f.Decode(raw); err != nil {
			return err
		}
		if err = handle(raw, &f); err != nil {
			return err
		}
	}
}
