// Package results keeps a run's evidence in a folder, and reports on it: on a
// terminal, as a page, as JSON, Markdown and JUnit XML, and as histograms that the
// standard tools read. It also compares two runs.
package results

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/checkback/checkback/oracles/history"
)

// HistoryFile is the name of the history in a run folder.
const HistoryFile = "history.jsonl.zst"

// Folder is a run folder that is being written. It is safe for concurrent use.
type Folder struct {
	dir      string
	recorder *recorder
}

// CheckFree returns an error unless dir is missing or an empty folder.
func CheckFree(dir string) error {
	if dir == "" {
		return errors.New("the run folder has no name")
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if info, statErr := os.Stat(dir); statErr == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file; a run needs a new or empty folder", dir)
	}
	if err != nil {
		return fmt.Errorf("run folder: %w", err)
	}
	if len(entries) > 0 {
		return notEmpty(dir)
	}
	return nil
}

func notEmpty(dir string) error {
	return fmt.Errorf("%s is not empty, and a run never overwrites; name a new or empty folder", dir)
}

// Create claims dir, which must be missing or empty. Of runs that race for one
// folder, one wins.
func Create(dir string) (*Folder, error) {
	if err := CheckFree(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("run folder: %w", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, HistoryFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil, notEmpty(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("run folder: %w", err)
	}
	recorder, err := newRecorder(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Folder{dir: dir, recorder: recorder}, nil
}

// Dir is the folder's path, as given to Create.
func (f *Folder) Dir() string { return f.dir }

// Record adds an event to the history, which reaches the file within about a
// second. It waits only if the disk has fallen far behind. After Close it does nothing.
func (f *Folder) Record(e history.Event) { f.recorder.add(&e) }

// Log opens logs/<name>.log, to append to it. The caller closes it.
func (f *Folder) Log(name string) (io.WriteCloser, error) {
	if name == "" || name != filepath.Base(name) {
		return nil, fmt.Errorf("%q is not a name for a log", name)
	}
	logs := filepath.Join(f.dir, "logs")
	if err := os.MkdirAll(logs, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(logs, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Close completes the history, and returns the first error in writing it.
// It may be called again.
func (f *Folder) Close() error {
	if err := f.recorder.close(); err != nil {
		return fmt.Errorf("the history is incomplete: %w", err)
	}
	return nil
}
