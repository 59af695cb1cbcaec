package main

import (
	"github.com/spf13/cobra"

	"github.com/checkback/checkback/targets/orders"
)

// serveCommand is how a built-in target's file starts it.
func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "serve TARGET",
		Short:  "Be a built-in target",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return orders.Serve(cmd.Context(), args[0])
		},
	}
}
