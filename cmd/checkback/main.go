// Command checkback tests whether a service keeps the promises of RocketMQ's
// messages under faults. This package holds only flags and wiring.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/results"
)

// exitError is the exit status of a usage, input or set-up error.
const exitError = 3

var errInterrupted = errors.New("interrupted")

func main() {
	ctx, interrupt := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		interrupt(errInterrupted)
	}()
	// A closed pipe must not end the program before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// verdictError carries a verdict other than pass to the exit status.
type verdictError struct{ verdict oracles.Verdict }

func (e verdictError) Error() string { return e.verdict.String() }

func exitWith(v oracles.Verdict) error {
	if v == oracles.Pass {
		return nil
	}
	return verdictError{v}
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "checkback",
		Short: "Find the orders that lose or double a RocketMQ message under faults",
		Long: `checkback runs a service on a real RocketMQ and MySQL, gives its messages faults,
and judges what happened.

Exit status: 0 pass, 1 fail, 2 inconclusive, 3 a usage, input or set-up error.`,
		Example: `  checkback run                              # the built-in correct service passes
  checkback run --target null-is-rollback    # the textbook listener loses messages
  checkback run --target orders.toml --out results/runs/v2.4
  checkback compare results/runs/v2.3 results/runs/v2.4
  source <(checkback completion bash)`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(completeBuiltIns(runCommand()), verifyCommand(), explainCommand(), reportCommand(), compareCommand(), mergeCommand())
	root.AddCommand(listCommand(), reconcileCommand(), serveCommand())
	root.AddCommand(setupCommands()...)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if judged, ok := errors.AsType[verdictError](err); ok {
		return judged.verdict.ExitCode()
	}
	if err != nil {
		_ = results.PrintError(stderr, fmt.Errorf("checkback: %w", err)) // there is nowhere else to say it
		return exitError
	}
	return 0
}

// withUsage adds the command's usage to a complaint about the number of its arguments.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
		}
		return nil
	}
}

// unlessInterrupted runs work that takes no context and leaves nothing to clean up.
func unlessInterrupted(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
