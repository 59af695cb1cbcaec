package suite

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"
)

// The promises that the engine itself checks.
const (
	NoPanic   = "no call panics"
	NoHang    = "every call returns"
	NoRunaway = "every call returns, in bounded memory"
)

// runawayBytes is how far the heap may grow during one call that does not
// return. A loop that appends for ever must be reported before it ends the process.
const runawayBytes = 1 << 30

func (v Violation) crashed() bool {
	return v.Promise == NoPanic || v.Promise == NoHang || v.Promise == NoRunaway
}

// watch plays a plan on its own goroutine, which is abandoned if it hangs.
// Patience is counted in ticks that this goroutine saw, so the time for which
// the whole process was stopped or starved is not held against the target.
func (s Suite[C, S]) watch(plan Plan[C, S], c *Case, patience time.Duration) *Violation {
	done := make(chan *Violation, 1)
	go func() {
		v := Broke(NoPanic, "the goroutine was ended by runtime.Goexit, which t.Fatal calls")
		defer func() {
			if p := recover(); p != nil {
				v = Broke(NoPanic, "panic: %v%s", p, panicSite())
			}
			done <- v
		}()
		v = s.Play(plan, c)
	}()

	const tick = 10 * time.Millisecond
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	seen, stalled, heap := int64(-1), time.Duration(0), int64(0)
	for {
		select {
		case v := <-done:
			return v
		case <-ticker.C:
		}
		if now := c.progress.Load(); now != seen {
			seen, stalled, heap = now, 0, heapBytes()
		} else if stalled += tick; stalled >= patience {
			return Broke(NoHang, "the target made no progress for %v", patience)
		} else if heapBytes()-heap > runawayBytes {
			return Broke(NoRunaway, "the heap grew by %d MiB during a call that has not returned", runawayBytes>>20)
		}
	}
}

func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// panicSite lists the innermost frames of the panic that its caller recovered.
func panicSite() string {
	var site strings.Builder
	callers := make([]uintptr, 10)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if !strings.HasPrefix(f.Function, "runtime.") && !strings.HasSuffix(f.File, "/suite/watchdog.go") {
			fmt.Fprintf(&site, "\n  at %s (%s:%d)", f.Function, f.File, f.Line)
		}
	}
	return site.String()
}
