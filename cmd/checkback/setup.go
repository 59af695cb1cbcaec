package main

import "github.com/spf13/cobra"

// setupCommands are those that prepare for a run.
func setupCommands() []*cobra.Command { return []*cobra.Command{initCommand(), stackCommand()} }
