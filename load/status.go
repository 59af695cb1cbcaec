package load

import (
	"context"
	"strings"
	"time"

	"github.com/checkback/checkback/internal/pause"
)

const reportEvery = 250 * time.Millisecond

func (r *Run) enter(phase string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.phase, r.note = phase, ""
}

func (r *Run) waitingFor(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note = "waiting for " + what
}

func (r *Run) report(ctx context.Context) {
	for start := time.Now(); r.Progress != nil && pause.For(ctx, reportEvery) == nil; {
		status := Status{Elapsed: time.Since(start), Counts: r.ledger.Counts()}
		r.mu.Lock()
		status.Phase, status.Note = r.phase, r.note
		if len(r.outages) > 0 {
			status.Note = strings.Join(r.outages, ", ")
		}
		r.mu.Unlock()
		r.Progress(status)
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
