package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/targets/orders"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the built-in scenarios, targets, faults and outages",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			row := func(name, text string) { fmt.Fprintf(w, "  %s\t%s\n", name, text) }
			fmt.Fprintln(w, "Scenarios")
			for _, sc := range scenario.Builtin() {
				row(sc.Name, sc.Description)
			}
			fmt.Fprintln(w, "\nTargets")
			for _, mode := range orders.Modes() {
				row(mode.Name, mode.Summary)
			}
			fmt.Fprintln(w, "\nFaults, per message")
			for fault := range faults.All.Each() {
				row(fault.String(), fault.Effect())
			}
			fmt.Fprintln(w, "\nOutages")
			for _, info := range faults.Outages() {
				row(string(info.Outage), info.Effect)
			}
			return w.Flush()
		},
	}
}
