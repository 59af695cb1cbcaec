package main

import (
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/targets/orders"
)

// version is the module's, which Go derives from the commit in a clone.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version + " (" + info.GoVersion + ")"
	}
	return "unknown"
}

// completeBuiltIns teaches the shell the built-in names. It offers files where none fits.
func completeBuiltIns(run *cobra.Command) *cobra.Command {
	run.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, sc := range scenario.Builtin() {
			if len(args) == 0 && strings.HasPrefix(sc.Name, typed) {
				names = append(names, cobra.CompletionWithDesc(sc.Name, sc.Description))
			}
		}
		return names, cobra.ShellCompDirectiveDefault
	}
	var targets []cobra.Completion
	for _, mode := range orders.Modes() {
		targets = append(targets, mode.Name)
	}
	// These fail only for a flag that does not exist, which a test would show.
	_ = run.RegisterFlagCompletionFunc("target", cobra.FixedCompletions(targets, cobra.ShellCompDirectiveDefault))
	_ = run.RegisterFlagCompletionFunc("timers", cobra.FixedCompletions([]cobra.Completion{"fast", "production"}, cobra.ShellCompDirectiveNoFileComp))
	return run
}
