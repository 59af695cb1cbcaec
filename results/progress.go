package results

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	plainEvery = 5 * time.Second
	clearLine  = "\r\x1b[K"
)

// Status is how far a run has come.
type Status struct {
	Phase   string
	Elapsed time.Duration

	Requested, Committed, Delivered, Applied, Undecided, Checks int

	Note string
}

// Progress shows a run's status: on a terminal as one live line, and elsewhere
// as a plain line for each phase and every five seconds. It is safe for
// concurrent use. A failure to write does not stop a run, so it is ignored.
type Progress struct {
	w       io.Writer
	columns func() int // nil unless w is a terminal
	now     func() time.Time

	mu      sync.Mutex
	live    string // on the terminal now
	phase   string
	printed time.Time
	done    bool
}

// NewProgress returns a Progress that writes to w.
func NewProgress(w io.Writer) *Progress {
	p := &Progress{w: w, now: time.Now}
	if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd())) {
		p.columns = func() int {
			if n, _, err := term.GetSize(int(file.Fd())); err == nil && n > 1 {
				return n
			}
			return 80
		}
	}
	return p
}

// Say prints text that stays, above the live line.
func (p *Progress) Say(line string) {
	var text string
	for part := range strings.SplitSeq(strings.TrimRight(line, "\n"), "\n") {
		text += plain(part) + "\n"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.write(either(p.live != "", clearLine, "") + text + p.live)
}

// Show reports the latest status. After Done it does nothing.
func (p *Progress) Show(s Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch now := p.now(); {
	case p.done:
	case p.columns != nil:
		// The last column stays empty, or the terminal may wrap.
		if line := s.line(p.columns() - 1); line != p.live {
			p.live = line
			p.write(clearLine + line)
		}
	case s.Phase != p.phase || now.Sub(p.printed) >= plainEvery:
		p.phase, p.printed = s.Phase, now
		p.write(s.line(1000) + "\n")
	}
}

// Done removes the live line.
func (p *Progress) Done() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live != "" {
		p.write(clearLine)
	}
	p.live, p.done = "", true
}

func (p *Progress) write(text string) { _, _ = io.WriteString(p.w, text) }

// line fits the status into limit columns. Counts give way before the note
// does, the least telling first.
func (s Status) line(limit int) string {
	counts := []struct {
		name       string
		n, dropped int
	}{
		{"requested", s.Requested, 5}, {"committed", s.Committed, 3}, {"delivered", s.Delivered, 4},
		{"applied", s.Applied, 2}, {"undecided", s.Undecided, 6}, {"checks", s.Checks, 1},
	}
	started := s != Status{Phase: s.Phase, Elapsed: s.Elapsed, Note: s.Note}
	for drop := 0; ; drop++ {
		line := fmt.Sprintf("%3ds %s", int(s.Elapsed.Seconds()), s.Phase)
		for _, c := range counts {
			if started && c.dropped > drop {
				line += fmt.Sprintf("  %s %d", c.name, c.n)
			}
		}
		line = plain(line + either(s.Note != "", "  "+s.Note, ""))
		if columns(line) <= limit || drop == len(counts)-2 {
			return cut(line, limit)
		}
	}
}
