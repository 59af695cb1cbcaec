package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

// Judge judges the histories at paths as one. A path is a history file, a run
// folder, or "-" for standard input.
func Judge(paths ...string) (*oracles.Report, error) { return JudgeWithin(nil, paths...) }

// JudgeWithin is like Judge, with thresholds beside those in the history.
func JudgeWithin(thresholds []string, paths ...string) (*oracles.Report, error) {
	judge := oracles.NewJudge()
	judge.KeepActivity()
	for _, threshold := range thresholds {
		if err := oracles.CheckThreshold(threshold); err != nil {
			return nil, err
		}
	}
	if len(thresholds) > 0 {
		judge.Add(&history.Event{Kind: history.Run, Header: &history.Header{Thresholds: thresholds}})
	}
	if err := read(paths, judge.Add); err != nil {
		return nil, err
	}
	return judge.Report(), nil
}

// PrintJSON prints the content of summary.json.
func PrintJSON(w io.Writer, r *oracles.Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r.Summary)
}

func read(paths []string, each func(*history.Event)) error {
	if len(paths) == 0 {
		return errors.New("name a history file or a run folder")
	}
	if err := checkDistinct(paths); err != nil {
		return err
	}
	var reader history.Reader
	for _, path := range paths {
		var err error
		if path == "-" {
			err = reader.Read("standard input", os.Stdin, each)
		} else {
			err = reader.ReadFile(historyPath(path), each)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkDistinct refuses a file that is named twice, which is likely a slip
// for another file.
func checkDistinct(paths []string) error {
	seen := map[string]string{}
	for _, path := range paths {
		file := historyPath(path)
		if resolved, err := filepath.EvalSymlinks(file); err == nil {
			file = resolved
		}
		if absolute, err := filepath.Abs(file); err == nil {
			file = absolute
		}
		if first, twice := seen[file]; twice {
			return fmt.Errorf("%s and %s are the same history; name it once", first, path)
		}
		seen[file] = path
	}
	return nil
}

func historyPath(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, HistoryFile)
	}
	return path
}

// rereadable reports whether there are paths and all are files, not pipes.
func rereadable(paths []string) bool {
	for _, path := range paths {
		if info, err := os.Stat(historyPath(path)); path == "-" || err != nil || !info.Mode().IsRegular() {
			return false
		}
	}
	return len(paths) > 0
}
