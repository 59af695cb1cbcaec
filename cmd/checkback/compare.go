package main

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/checkback/checkback/results"
)

func compareCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "compare BASE NEW",
		Short: "Say whether a run is worse than an earlier one",
		Long: `Print a table of two runs, each a run folder or a history file, and write a page with their histograms overlaid.

Exit status: 0 no worse, 1 a new violation or a regression beyond noise, 2 not comparable.`,
		Example: `  checkback compare results/runs/v2.3 results/runs/v2.4
  checkback compare last.jsonl.zst results/runs/v2.4 --out review/compare.html`,
		Args: withUsage(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return unlessInterrupted(cmd.Context(), func() error {
				base, err := results.Judge(args[0])
				if err != nil {
					return err
				}
				next, err := results.Judge(args[1])
				if err != nil {
					return err
				}
				comparison := results.Compare(base, next)
				if err := comparison.Print(cmd.OutOrStdout()); err != nil {
					return err
				}
				page := cmp.Or(out, filepath.Join(cmp.Or(runFolder(args[1]), filepath.Dir(args[1])), "compare.html"))
				switch err := comparison.WritePage(page, args[0], args[1]); {
				case err == nil:
					fmt.Fprintln(cmd.OutOrStdout(), "\nPage:", page)
				case out != "":
					return err
				default: // a run that cannot be written to can still be compared
					fmt.Fprintln(cmd.ErrOrStderr(), "checkback: no page was written:", err)
				}
				return exitWith(comparison.Verdict)
			})
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the `file` for the page (default: compare.html beside NEW's history)")
	return cmd
}
