package history

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the length in bytes of the longest line that Read accepts.
const MaxLine = 16 << 20

// maxWindow bounds the memory that a zstd stream can ask for. It is what the
// zstd command allows by default.
const maxWindow = 128 << 20

// Reader reads the files of one history. It refuses times with no zone in one
// file beside other times in the next. The zero Reader is ready to use.
type Reader struct{ clocks clock }

// ReadFile reads a history that is one file.
func ReadFile(path string, each func(*Event)) error { return new(Reader).ReadFile(path, each) }

// Read reads a history that is one stream. See [Reader.Read].
func Read(name string, r io.Reader, each func(*Event)) error { return new(Reader).Read(name, r, each) }

// ReadFile is Read on the named file.
func (h *Reader) ReadFile(path string, each func(*Event)) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	return h.Read(path, f, each)
}

// Read calls each for every event in r, which is plain text, gzip or zstd.
// The Event is reused between calls; a copy of it stays valid.
//
// It stops at the first bad line, with an error that starts "name:line:".
// Input that was cut off, as by a crash, is not an error: Read passes on what
// is whole, and then a Doubt event.
func (h *Reader) Read(name string, r io.Reader, each func(*Event)) error {
	d := &decoder{clocks: h.clocks}
	line, err := d.readAll(r, each)
	h.clocks = d.clocks
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		each(&Event{T: d.event.T, Kind: Doubt, Reason: fmt.Sprintf("%s is cut off at line %d, so events may be missing", name, line)})
		return nil
	default:
		return fmt.Errorf("%s:%d: %w", name, line, err)
	}
}

// readAll returns the number of the line at which it stopped.
func (d *decoder) readAll(r io.Reader, each func(*Event)) (int, error) {
	plain, err := decompress(bufio.NewReaderSize(r, 64<<10))
	if err != nil {
		return 1, err
	}
	defer func() { _ = plain.Close() }()

	lines := bufio.NewScanner(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), MaxLine+len("\r\n"))
	unfinished := false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		unfinished = n > 0 && data[n-1] != '\n'
		return n, line, err
	})
	n := 1
	for ; lines.Scan(); n++ {
		err := d.decodeLine(lines.Bytes(), each)
		switch {
		case err == nil:
		case unfinished && lines.Err() != nil:
			return n, lines.Err()
		case unfinished && isCutOff(lines.Bytes()):
			return n, io.ErrUnexpectedEOF
		default:
			return n, err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return n, fmt.Errorf("the line is longer than the limit of %d MiB; a history has one JSON object on each line", MaxLine>>20)
	}
	return n, lines.Err()
}

func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	magic, err := r.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(r)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}), bytes.HasSuffix(magic, []byte{0x2a, 0x4d, 0x18}): // a frame, or a skippable one
		z, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	default:
		return io.NopCloser(r), nil
	}
}
