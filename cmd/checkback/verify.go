package main

import (
	"github.com/spf13/cobra"

	"github.com/checkback/checkback/results"
)

func verifyCommand() *cobra.Command {
	var asJSON bool
	var thresholds []string
	cmd := &cobra.Command{
		Use:   "verify FILE…",
		Short: "Judge a history",
		Long:  `Judge the events in all FILEs as one history. A FILE is JSON Lines (plain, gzip or zstd), a run folder, or - for standard input.`,
		Example: `  checkback verify results/runs/first
  checkback verify producer.jsonl consumer.jsonl.gz --json
  checkback verify results/runs/first --threshold 'drain<=20s'`,
		Args: withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return unlessInterrupted(cmd.Context(), func() error {
				report, err := results.JudgeWithin(thresholds, paths...)
				if err != nil {
					return err
				}
				if asJSON {
					err = results.PrintJSON(cmd.OutOrStdout(), report)
				} else {
					err = results.Print(cmd.OutOrStdout(), report, paths...)
				}
				if err != nil {
					return err
				}
				return exitWith(report.Verdict)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the summary as JSON")
	thresholdFlag(cmd, &thresholds)
	return cmd
}
