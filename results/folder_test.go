package results

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/checkback/checkback/oracles/history"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t testing.TB) *Folder {
	t.Helper()
	f, err := Create(filepath.Join(t.TempDir(), "runs", "one"))
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func contentOf(t *testing.T, elements ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(elements...))
	must(t, err)
	return string(text)
}

func TestCreateNeverOverwrites(t *testing.T) {
	dir := t.TempDir()
	must(t, CheckFree(dir))
	file := filepath.Join(dir, ".notes")
	must(t, os.WriteFile(file, []byte("mine"), 0o600))
	for path, want := range map[string]string{dir: "is not empty", file: "is a file", filepath.Join(file, "below"): "not a directory", "": "no name"} {
		if _, err := Create(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || contentOf(t, file) != "mine" {
		t.Errorf("the folder changed: %v", entries)
	}
}

func TestOneOfRacingRunsWins(t *testing.T) {
	for range 20 {
		dir := filepath.Join(t.TempDir(), "run")
		var won atomic.Int32
		var racers sync.WaitGroup
		for range 8 {
			racers.Go(func() {
				if f, err := Create(dir); err == nil && f.Close() == nil {
					won.Add(1)
				}
			})
		}
		if racers.Wait(); won.Load() != 1 {
			t.Fatalf("%d runs won", won.Load())
		}
	}
}

func TestConcurrentRecordsAllArrive(t *testing.T) {
	const taps, each = 4, 20_000
	f := create(t)
	var recording sync.WaitGroup
	for tap := range taps {
		recording.Go(func() {
			for i := range each {
				f.Record(history.Event{Kind: history.Invoke, ID: strconv.Itoa(tap*each + i)})
			}
		})
	}
	recording.Wait()
	must(t, f.Close())
	f.Record(history.Event{Kind: history.Invoke, ID: "too late"})
	lines, ids := 0, map[string]bool{}
	must(t, read([]string{f.Dir()}, func(e *history.Event) { lines, ids[e.ID] = lines+1, true }))
	if lines != taps*each || len(ids) != lines {
		t.Errorf("%d lines with %d ids", lines, len(ids))
	}
}

func TestHistoryIsReadableWithoutClose(t *testing.T) {
	f := create(t)
	f.Record(history.Event{Kind: history.Invoke, ID: "early"})
	for deadline := time.Now().Add(time.Minute); Explain(io.Discard, "early", f.Dir()) != nil; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the event never reached the file")
		}
	}
}

// fullDisk blocks its first write until told, and then fails it.
type fullDisk struct {
	fail   chan struct{}
	writes atomic.Int32
}

func (d *fullDisk) Write([]byte) (int, error) {
	d.writes.Add(1)
	<-d.fail
	return 0, syscall.ENOSPC
}
func (*fullDisk) Sync() error  { return nil }
func (*fullDisk) Close() error { return nil }

func TestSlowDiskBlocksNoTapAndFullDiskIsReported(t *testing.T) {
	disk := &fullDisk{fail: make(chan struct{})}
	recorder, err := newRecorder(disk)
	must(t, err)
	f := &Folder{recorder: recorder}
	record := func(megabytes int) {
		for range megabytes {
			f.Record(history.Event{Kind: history.Doubt, Reason: strings.Repeat("x", 1<<20)})
		}
	}
	record(8)
	close(disk.fail)
	record(2 * maxPending >> 20)
	if err := f.Close(); !errors.Is(err, syscall.ENOSPC) || disk.writes.Load() != 1 {
		t.Errorf("%d writes, error %v", disk.writes.Load(), err)
	}
}

func TestLogAppends(t *testing.T) {
	f := create(t)
	for _, text := range []string{"first ", "restarted"} {
		log, err := f.Log("service-1")
		must(t, err)
		_, err = io.WriteString(log, text)
		must(t, errors.Join(err, log.Close()))
	}
	if got := contentOf(t, f.Dir(), "logs", "service-1.log"); got != "first restarted" {
		t.Error(got)
	}
	if _, err := f.Log("../outside"); err == nil {
		t.Error("a log was opened outside logs/")
	}
}

func BenchmarkRecord(b *testing.B) {
	f := create(b)
	e := history.Event{T: history.At(time.Now()), Kind: history.Half, Topic: "order-events", ID: "order-123456", Half: "7F0000010001", Source: "mq"}
	b.ReportAllocs()
	for b.Loop() {
		e.T++
		e.Seq++
		f.Record(e)
	}
}
