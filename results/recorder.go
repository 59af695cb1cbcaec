package results

import (
	"bytes"
	"cmp"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/checkback/checkback/oracles/history"
)

const (
	flushEvery = time.Second
	frameBytes = 1 << 20  // of lines, at which a frame is written early
	maxPending = 64 << 20 // of lines, at which Record waits for the disk
)

type syncedFile interface {
	io.WriteCloser
	Sync() error
}

// recorder gathers lines in memory, and appends them to a file as whole zstd
// frames. So the file is valid between writes, even if this process is killed.
type recorder struct {
	mu      sync.Mutex
	room    *sync.Cond
	pending bytes.Buffer
	lines   *history.Writer // writes to pending
	closed  bool
	err     error // once set, nothing more is written: a history must have no holes

	wake chan struct{}
	done chan struct{}
}

func newRecorder(file syncedFile) (*recorder, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(frameBytes))
	if err != nil {
		return nil, err
	}
	r := &recorder{wake: make(chan struct{}, 1), done: make(chan struct{})}
	r.room, r.lines = sync.NewCond(&r.mu), history.NewWriter(&r.pending)
	go r.drain(file, encoder)
	return r, nil
}

func (r *recorder) add(e *history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.pending.Len() >= maxPending && r.err == nil {
		r.room.Wait()
	}
	if r.closed || r.err != nil {
		return
	}
	r.err = r.lines.Write(*e)
	if r.pending.Len() >= frameBytes {
		r.nudge()
	}
}

func (r *recorder) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *recorder) drain(file syncedFile, encoder *zstd.Encoder) {
	defer close(r.done)
	tick := time.NewTicker(flushEvery)
	defer tick.Stop()
	var batch bytes.Buffer
	var frame []byte
	var err error
	for last := false; !last && err == nil; {
		select {
		case <-tick.C:
		case <-r.wake:
		}
		if last, err = r.swap(&batch); batch.Len() > 0 && err == nil {
			frame = encoder.EncodeAll(batch.Bytes(), frame[:0])
			_, err = file.Write(frame)
		}
	}
	err = cmp.Or(err, file.Sync(), file.Close())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cmp.Or(r.err, err)
	r.room.Broadcast()
}

// swap takes the pending lines in exchange for an emptied batch.
func (r *recorder) swap(batch *bytes.Buffer) (last bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.lines.Flush()
	batch.Reset()
	r.pending, *batch = *batch, r.pending
	r.room.Broadcast()
	return r.closed, err
}

func (r *recorder) close() error {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.nudge()
	<-r.done
	return r.err
}
