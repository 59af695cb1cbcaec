package results

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/results/internal/chart"
)

// Write judges the history in a run folder, and writes the reports beside it.
// It replaces earlier reports, and never changes the history. If a report
// cannot be written, the judgement is returned with the error.
func Write(dir string) (*oracles.Report, error) {
	r, err := Judge(filepath.Join(dir, HistoryFile))
	if err != nil {
		return nil, err
	}
	return r, WriteTo(dir, r, filepath.Join(dir, HistoryFile))
}

// PageFile is the name of the report that people read.
const PageFile = "report.html"

// WriteTo writes the reports on r into dir, which it makes if need be. Paths are
// those that r was judged from. It replaces earlier reports and no other file,
// and refuses the folder of another run.
func WriteTo(dir string, r *oracles.Report, paths ...string) error {
	if own, err := os.Stat(filepath.Join(dir, HistoryFile)); err == nil {
		if len(paths) != 1 || !isFile(historyPath(paths[0]), own) {
			return fmt.Errorf("%s holds another run; name another folder for this report", dir)
		}
	}
	examples, err := readExamples(r, paths)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	outputs := map[string]output{}
	add := func(name, signature string, content func(io.Writer) error) {
		outputs[filepath.Join(dir, name)] = output{signature, content}
	}
	add("summary.json", `"verdict"`, func(w io.Writer) error { return PrintJSON(w, r) })
	add("summary.md", "# checkback: ", func(w io.Writer) error { return printMarkdown(w, r, examples) })
	add(PageFile, `content="checkback"`, func(w io.Writer) error { return printPage(w, r, examples) })
	add("junit.xml", `<testsuites name="checkback"`, func(w io.Writer) error { return printJUnit(w, r) })
	add("latency.hlog", "Values are in nanoseconds;", func(w io.Writer) error { return printIntervalLog(w, r) })
	add("backlog.csv", backlogColumns, func(w io.Writer) error { return printBacklog(w, r) })
	add("latency.png", chart.Signature, image(percentileCharts(r), smallChart, 3))
	add("timeline.png", chart.Signature, image(timeCharts(r), wideChart, 1))
	for _, measure := range oracles.Measures() {
		add(string(measure)+".hgrm", "Percentile", distribution(r.Histogram(measure)))
	}
	return writeAll(outputs)
}

func isFile(path string, file os.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, file)
}

func image(charts []chart.Chart, width float64, columns int) func(io.Writer) error {
	if len(charts) == 0 {
		return nil
	}
	return func(w io.Writer) error { return chart.WritePNG(w, charts, width, min(columns, len(charts))) }
}

func distribution(h *hdrhistogram.Histogram) func(io.Writer) error {
	if h == nil {
		return nil
	}
	return func(w io.Writer) error {
		_, err := h.PercentilesPrint(w, 5, microsPerMilli)
		return err
	}
}

const (
	microsPerMilli = 1000
	nanosPerMicro  = 1000
)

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

const backlogColumns = "seconds,undecided,oldest_ms,checks_left"

func printBacklog(w io.Writer, r *oracles.Report) error {
	rows := []byte(backlogColumns + "\n")
	for _, p := range r.BacklogSeries() {
		rows = fmt.Appendf(rows, "%.3f,%d,%d,%d\n", p.T.Sub(r.Start).Seconds(), p.Size, p.Oldest/time.Millisecond, p.ChecksLeft)
	}
	_, err := w.Write(rows)
	return err
}
