package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/checkback/checkback/containers"
	"github.com/checkback/checkback/load"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results"
)

type runFlags struct {
	scenario, target, out string
	seed                  uint64
	existing              existingFlags
	shard                 shardFlags
	keep                  bool
	rocketMQ              string
	overrides             scenario.Overrides
}

func runCommand() *cobra.Command {
	f := runFlags{scenario: "release"}
	cmd := &cobra.Command{
		Use:   "run [SCENARIO]",
		Short: "Run a scenario against a service, on a real RocketMQ and MySQL",
		Long: `Start RocketMQ, MySQL and the target, send it load under the scenario's faults, and judge what happened.
SCENARIO is a built-in name (default release) or a TOML file; "checkback list" shows what is built in.`,
		Example: `  checkback run
  checkback run --target null-is-rollback
  checkback run crash --target orders.toml --rate 50 --out results/runs/v2.4`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				f.scenario = args[0]
			}
			config, err := f.config(cmd.Flags())
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), config, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.target, "target", "reference", "the service: a built-in `name`, or a TOML file")
	flags.Float64Var(&f.overrides.Rate, "rate", 0, "`operations` per second (default: the scenario's)")
	flags.DurationVar(&f.overrides.Duration, "duration", 0, "how long the load lasts, such as 30s (default: the scenario's)")
	flags.Uint64Var(&f.seed, "seed", 0, "decides ids and which order gets which faults (default: random)")
	flags.StringVar(&f.overrides.Plan, "plan", "", "run only these `faults`, such as hold-commit+drop-end, and no outage")
	flags.BoolVar(&f.overrides.KeepOutages, "keep-outages", false, "with --plan, keep the scenario's outages")
	flags.StringVar(&f.overrides.Timers, "timers", "", "the broker's timers: fast or production (default: the scenario's)")
	flags.StringArrayVar(&f.overrides.Thresholds, "threshold", nil, "a `limit` that the run must keep, such as 'checkback_latency.p99<=200ms'; repeat for more")
	flags.StringVar(&f.rocketMQ, "rocketmq", containers.DefaultRocketMQVersion, "the broker's `version`")
	f.existing.add(flags, "run on an existing RocketMQ and MySQL, at this name server's `host:port`")
	f.shard.add(flags)
	flags.StringVar(&f.out, "out", "", "an empty or new `folder` for the results (default: a new one in results/runs)")
	flags.BoolVar(&f.keep, "keep", false, "afterwards keep the stack and the service up, to look at, until Ctrl-C")
	return cmd
}

// config reads and checks all input, before anything starts.
func (f *runFlags) config(flags *pflag.FlagSet) (c load.Config, err error) {
	if flags.Changed("rate") && f.overrides.Rate == 0 {
		return c, errors.New("--rate must be above 0")
	}
	if flags.Changed("duration") && f.overrides.Duration == 0 {
		return c, errors.New("--duration must be above 0")
	}
	if c.Seed = f.seed; !flags.Changed("seed") {
		c.Seed = 1 + rand.Uint64N(999_999)
	}
	if err = f.shard.apply(&c, flags); err != nil {
		return c, err
	}
	if c.Scenario, err = scenario.LoadScenario(f.scenario); err != nil {
		return c, err
	}
	if err = c.Scenario.Adjust(f.overrides); err != nil {
		return c, err
	}
	if c.Target, err = loadTargetFor(f.target, c.Scenario.Needs); err != nil {
		return c, err
	}
	if c.Checkback, err = os.Executable(); err != nil {
		return c, err
	}
	words := []string{os.Args[0], "run", f.scenario, "--target", f.target, "--seed", fmt.Sprint(c.Seed)}
	flags.Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "target", "seed", "out", "keep", "shard", "run", "mysql": // the last holds a password
		case "threshold":
			for _, limit := range f.overrides.Thresholds {
				words = append(words, "--threshold="+limit)
			}
		default:
			words = append(words, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	c.Command = shellescape.QuoteCommand(words)
	if f.out == "" {
		f.out = filepath.Join("results", "runs", fmt.Sprintf("%s-%d", time.Now().Format("20060102-150405"), os.Getpid()))
	}
	if err = containers.CheckRocketMQVersion(f.rocketMQ); err != nil {
		return c, err
	}
	if f.use(c) != load.Fresh {
		for _, name := range []string{"rocketmq", "keep"} {
			if flags.Changed(name) {
				return c, fmt.Errorf("--%s is for a stack that the run starts", name)
			}
		}
	}
	if f.use(c) == load.Existing {
		if flags.Changed("timers") {
			return c, errors.New("--timers: an existing broker keeps its own")
		}
		if _, err = f.existing.stack(); err != nil {
			return c, err
		}
	}
	return c, c.Check(f.use(c), f.rocketMQ)
}

func (f *runFlags) use(c load.Config) load.Use {
	switch {
	case f.existing.nameServer+f.existing.dsn != "":
		return load.Existing
	case c.Target.Attached():
		return load.Kept
	default:
		return load.Fresh
	}
}

func (f *runFlags) run(ctx context.Context, config load.Config, stdout, stderr io.Writer) error {
	var on load.Stack
	var err error
	switch f.use(config) {
	case load.Existing:
		on, err = f.existing.stack()
	case load.Kept:
		var giveBack func()
		if on, giveBack, err = borrowStack(); err == nil {
			defer giveBack()
		}
	}
	if err != nil {
		return err
	}
	folder, err := results.Create(f.out)
	if err != nil {
		return err
	}
	progress := results.NewProgress(stderr)
	config.Record, config.Log = folder.Record, folder.Log
	config.Progress = showOn(progress)
	progress.Say(fmt.Sprintf("%s against %s, seed %d", config.Scenario.Name, config.Target.Name, config.Seed))

	var servers *stack
	var runErr error
	if f.use(config) == load.Fresh {
		servers, runErr = startStack(ctx, f.rocketMQ, config, progress.Say)
		defer servers.stop(folder.Log, stderr)
		if runErr == nil {
			on = servers.forLoad()
		}
	}
	if runErr == nil {
		run := load.New(config, on)
		defer run.Close()
		runErr = run.Execute(ctx)
	} else {
		folder.Record(history.Event{T: history.At(time.Now()), Kind: history.Doubt, Reason: "the run ended before RocketMQ and MySQL were up"})
	}
	progress.Done()
	if ctx.Err() != nil {
		runErr = nil // the summary says so
	}

	verdict, err := conclude(folder, runErr, stdout)
	if f.keep && runErr == nil && ctx.Err() == nil {
		servers.describe(stdout)
		<-ctx.Done()
	}
	if err != nil && verdict == oracles.Fail {
		fmt.Fprintln(stderr, "checkback:", err) // a broken promise is the greater news
	} else if err != nil {
		return err
	}
	return exitWith(verdict)
}

func showOn(progress *results.Progress) func(load.Status) {
	return func(s load.Status) {
		progress.Show(results.Status{
			Phase: s.Phase, Elapsed: s.Elapsed, Note: s.Note, Requested: s.Requested, Committed: s.Committed,
			Delivered: s.Delivered, Applied: s.Applied, Undecided: s.Undecided, Checks: s.Checks,
		})
	}
}

// conclude judges what is in the folder. After a set-up error it prints no
// summary, unless the evidence so far already shows a broken promise.
func conclude(folder *results.Folder, runErr error, stdout io.Writer) (oracles.Verdict, error) {
	closeErr := folder.Close()
	report, writeErr := results.Write(folder.Dir())
	err := errors.Join(runErr, closeErr, writeErr)
	if report == nil {
		return oracles.Inconclusive, err
	}
	if runErr == nil || report.Verdict == oracles.Fail {
		err = errors.Join(err, results.Print(stdout, report, folder.Dir()))
	}
	fmt.Fprintln(stdout, "\nResults and logs:", folder.Dir())
	return report.Verdict, err
}
