package main

import (
	"github.com/spf13/cobra"

	"github.com/checkback/checkback/results"
)

func explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "explain RUN ID",
		Short:   "Show what happened to one order",
		Long:    "Show the timeline of one id. RUN is a run folder or a history file.",
		Example: "  checkback explain results/runs/first 824444400000053",
		Args:    withUsage(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return unlessInterrupted(cmd.Context(), func() error {
				return results.Explain(cmd.OutOrStdout(), args[1], args[0])
			})
		},
	}
}
