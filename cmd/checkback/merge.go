package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/checkback/checkback/internal/merge"
	"github.com/checkback/checkback/load"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results"
)

// shardFlags make a run one shard of a larger one.
type shardFlags struct{ place, run string }

func (f *shardFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.place, "shard", "", "with --namesrv and --run, drive only share `I/N` of the run, counting from 0; see checkback merge")
	flags.StringVar(&f.run, "run", "", "the `name` that the shards of one run have in common")
}

func (f *shardFlags) apply(c *load.Config, flags *pflag.FlagSet) error {
	if !flags.Changed("shard") {
		if flags.Changed("run") {
			return errors.New("--run names a run in shards; give --shard too")
		}
		return nil
	}
	i, n, _ := strings.Cut(f.place, "/")
	index, badIndex := strconv.Atoi(i)
	count, badCount := strconv.Atoi(n)
	if badIndex != nil || badCount != nil {
		return fmt.Errorf("--shard: want I/N, such as 0/3, found %q", f.place)
	}
	if f.run == "" {
		return errors.New("--shard needs --run, a name that all shards of the run are given")
	}
	if c.Shard = (&load.Shard{Run: f.run, Index: index, Count: count}); !flags.Changed("seed") {
		c.Seed = 1 + uint64(crc32.ChecksumIEEE([]byte(f.run)))%999_999
	}
	return nil
}

func mergeCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "merge RUN… --out DIR",
		Short: "Judge the shards of a run together",
		Long: `Write one run folder from the folders of all shards of a run, and judge it. The exit status is the verdict's.
A shard that is missing, or did not settle, makes it inconclusive.`,
		Example: `  checkback run --namesrv mq.test:9876 --run nightly --shard 0/2 --out shard-0 &
  checkback run --namesrv mq.test:9876 --run nightly --shard 1/2 --out shard-1; wait
  checkback merge shard-0 shard-1 --out nightly`,
		Args: withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if out == "" {
				return errors.New("give --out, an empty or new folder for the merged run")
			}
			if err := results.CheckFree(out); err != nil {
				return err
			}
			return unlessInterrupted(cmd.Context(), func() error {
				run, err := gatherShards(paths)
				if err != nil {
					return err
				}
				folder, err := results.Create(out)
				if err != nil {
					return err
				}
				verdict, err := conclude(folder, run.Write(folder.Record), cmd.OutOrStdout())
				if err != nil {
					return err
				}
				return exitWith(verdict)
			})
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "an empty or new `folder` for the merged run")
	return cmd
}

func gatherShards(paths []string) (*merge.Run, error) {
	var inputs []merge.Input
	for _, path := range paths {
		file := path
		if folder := runFolder(path); folder != "" {
			file = filepath.Join(folder, results.HistoryFile)
		}
		if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a file, and merge reads each shard twice", file)
		}
		inputs = append(inputs, merge.Input{Name: path, Read: func(each func(*history.Event)) error { return history.ReadFile(file, each) }})
	}
	return merge.Gather(inputs)
}
