package proc

import (
	"io"
	"strings"
	"sync"
)

const (
	tailLines = 20
	tailBytes = 8 << 10
)

// output masks what a process prints, logs it and remembers its end.
type output struct {
	log io.Writer

	mu   sync.Mutex
	last []byte
}

// drain reads until r ends. A log that fails does not stop it, or the process
// would block on a full pipe.
func (o *output) drain(r io.Reader, secrets []string) {
	m := newMasker(secrets)
	buf := make([]byte, 32<<10)
	for {
		n, err := r.Read(buf)
		if text := m.feed(buf[:n], err != nil); len(text) > 0 {
			o.remember(text)
			if o.log != nil {
				_, _ = o.log.Write(text)
			}
		}
		if err != nil {
			return
		}
	}
}

func (o *output) remember(text []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = append(o.last, text...)
	if extra := len(o.last) - tailBytes; extra > 0 {
		o.last = append(o.last[:0], o.last[extra:]...)
	}
}

func (o *output) tail() string {
	o.mu.Lock()
	text := strings.ToValidUTF8(string(o.last), "\uFFFD")
	o.mu.Unlock()
	text = strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(len(lines)-tailLines, 0):], "\n")
}
