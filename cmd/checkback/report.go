package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/checkback/checkback/results"
)

func reportCommand() *cobra.Command {
	var out string
	var thresholds []string
	cmd := &cobra.Command{
		Use:   "report RUN…",
		Short: "Write report.html and the other results from a history",
		Long: `Judge RUN, a run folder or a history file, and write every report: report.html, summary.md, summary.json,
junit.xml, plots and histograms. The history is never changed. The exit status is the verdict's.
Several files are judged as one history, and need --out.`,
		Example: `  checkback report results/runs/first
  checkback report orders.jsonl.gz --out review --threshold 'checkback_latency.p99<=200ms'
  checkback report producer.jsonl consumer.jsonl --out review`,
		Args: withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 && out == "" {
				return errors.New("give --out, a folder for the report on several files")
			}
			dir, err := reportFolder(args[0], out, len(thresholds) > 0)
			if err != nil {
				return err
			}
			return unlessInterrupted(cmd.Context(), func() error {
				report, err := results.JudgeWithin(thresholds, args...)
				if err != nil {
					return err
				}
				if err := results.WriteTo(dir, report, args...); err != nil {
					return err
				}
				if err := results.Print(cmd.OutOrStdout(), report, args...); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), "\nReport:", filepath.Join(dir, results.PageFile))
				return exitWith(report.Verdict)
			})
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the `folder` to write to (default: the run folder; for NAME.jsonl, NAME-report beside it)")
	thresholdFlag(cmd, &thresholds)
	return cmd
}

// reportFolder keeps a run folder's reports true to its history alone.
func reportFolder(run, out string, moreThresholds bool) (string, error) {
	home := runFolder(run)
	switch {
	case out != "":
	case home != "":
		out = home
	case run == "-":
		return "", errors.New("give --out, a folder for the report on standard input")
	default:
		name := strings.TrimSuffix(strings.TrimSuffix(run, ".zst"), ".gz")
		out = strings.TrimSuffix(name, filepath.Ext(name)) + "-report"
	}
	if moreThresholds && runFolder(filepath.Join(out, results.HistoryFile)) != "" {
		return "", errors.New("--threshold would change the verdict that a run folder records; give another folder with --out")
	}
	return out, nil
}

// runFolder returns the folder that a path is, or whose history it is, or "".
func runFolder(path string) string {
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		return path
	case err == nil && filepath.Base(path) == results.HistoryFile:
		return filepath.Dir(path)
	default:
		return ""
	}
}

func thresholdFlag(cmd *cobra.Command, thresholds *[]string) {
	cmd.Flags().StringArrayVar(thresholds, "threshold", nil, "a further `limit` to keep, such as 'checkback_latency.p99<=200ms'; repeat for more")
}
