package results

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/checkback/checkback/oracles"
)

// Write judges the history in a run folder, and writes the reports beside it.
// It replaces earlier reports, and never changes the history. If a report
// cannot be written, the judgement is returned with the error.
func Write(dir string) (*oracles.Report, error) {
	r, err := Judge(filepath.Join(dir, HistoryFile))
	if err != nil {
		return nil, err
	}
	files := map[string]func(io.Writer) error{
		"summary.json": func(w io.Writer) error { return PrintJSON(w, r) },
		"summary.md":   func(w io.Writer) error { return printMarkdown(w, r, dir) },
		"latency.hlog": func(w io.Writer) error { return printIntervalLog(w, r) },
		"backlog.csv":  func(w io.Writer) error { return printBacklog(w, r) },
	}
	for _, measure := range oracles.Measures() {
		if h := r.Histogram(measure); h != nil {
			files[string(measure)+".hgrm"] = func(w io.Writer) error {
				_, err := h.PercentilesPrint(w, 5, microsPerMilli)
				return err
			}
		}
	}
	for name, content := range files {
		if err := replaceFile(filepath.Join(dir, name), content); err != nil {
			return r, fmt.Errorf("writing %s: %w", name, err)
		}
	}
	return r, nil
}

const (
	microsPerMilli = 1000
	nanosPerMicro  = 1000
)

// replaceFile leaves either the old file or the whole new one.
func replaceFile(path string, content func(io.Writer) error) error {
	var text bytes.Buffer
	if err := content(&text); err != nil {
		return err
	}
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	err := os.WriteFile(partial, text.Bytes(), 0o644)
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial) // it may never have been made
	}
	return err
}

// printIntervalLog writes one interval for each measure, in the nanoseconds
// that HdrHistogram's tools expect.
func printIntervalLog(w io.Writer, r *oracles.Report) error {
	start := int64(r.Start) / microsPerMilli
	base := start - start%1000 // the log's header holds whole seconds
	log := hdrhistogram.NewHistogramLogWriter(w)
	log.SetBaseTime(base)
	err := errors.Join(log.OutputLogFormatVersion(), log.OutputComment("Values are in nanoseconds; Interval_Max is in milliseconds"),
		log.OutputStartTime(base), log.OutputBaseTime(base), log.OutputLegend())
	for _, measure := range oracles.Measures() {
		micros := r.Histogram(measure)
		if micros == nil {
			continue
		}
		nanos := hdrhistogram.New(1, 2*micros.HighestTrackableValue()*nanosPerMicro, int(micros.SignificantFigures()))
		for _, bar := range micros.Distribution() {
			if bar.Count > 0 {
				err = errors.Join(err, nanos.RecordValues((bar.From+bar.To)*nanosPerMicro/2, bar.Count))
			}
		}
		nanos.SetTag(string(measure))
		nanos.SetStartTimeMs(start)
		nanos.SetEndTimeMs(int64(r.End) / microsPerMilli)
		err = errors.Join(err, log.OutputIntervalHistogram(nanos))
	}
	return err
}

func printBacklog(w io.Writer, r *oracles.Report) error {
	rows := []byte("seconds,undecided,oldest_ms,checks_left\n")
	for _, p := range r.BacklogSeries() {
		rows = fmt.Appendf(rows, "%.3f,%d,%d,%d\n", p.T.Sub(r.Start).Seconds(), p.Size, p.Oldest/time.Millisecond, p.ChecksLeft)
	}
	_, err := w.Write(rows)
	return err
}
