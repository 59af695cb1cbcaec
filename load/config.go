// Package load runs a scenario against a service on a real RocketMQ and MySQL,
// and records what happens as a history. It judges nothing itself.
//
// A run has phases: start, warm up, load with faults, heal, settle.
//
//	driver ─HTTP─► service ─► RocketMQ tap ─► broker ◄─ observer
//	                       └► MySQL tap ────► MySQL ◄── binlog reader
package load

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// Config describes a run.
type Config struct {
	Scenario *scenario.Scenario
	Target   *scenario.Target
	Seed     uint64
	// Shard, if set, makes this one part of a run on an existing stack.
	Shard *Shard
	// Command repeats the run; it goes into the history's header.
	Command string
	// Checkback is the program that {checkback} stands for in a target file.
	Checkback string

	// Record gets each event, one at a time. It must not block.
	Record func(history.Event)
	// Log opens a log file of the run.
	Log func(name string) (io.WriteCloser, error)
	// Progress, if set, is told how the run stands a few times a second.
	Progress func(Status)
}

// Status is how a run stands.
type Status struct {
	Phase   string
	Elapsed time.Duration
	Note    string // what it is waiting for, or the outages that are on
	Counts
}

// Counts are the running totals of a run.
type Counts = ledger.Counts

// NeedsReplica reports whether the stack must have a MySQL replica.
func (c *Config) NeedsReplica() bool {
	return slices.ContainsFunc(c.Scenario.Outages, func(o scenario.Outage) bool { return o.Name == faults.LagReplica })
}

// timed reports whether the run has delayed messages.
func (c *Config) timed() bool { return c.Target.Has(scenario.Delayed) || c.Scenario.Burst.Timers > 0 }

func errNoTimers(who string) error {
	return fmt.Errorf("%s sends timer messages, which RocketMQ 4 would deliver at once: it has delay levels only; timers need 5.0 or later", who)
}

// Check finds, before there is a stack, what it can of the mistakes in a run on
// one of that use and broker version.
func (c *Config) Check(use Use, brokerVersion string) error {
	sc := c.Scenario
	switch {
	case sc.Needs != "" && !c.Target.Has(sc.Needs):
		return fmt.Errorf("scenario %s needs a [[message]] with kind = %q, and target %s has none", sc.Name, sc.Needs, c.Target.Name)
	case use == Fresh && sc.Burst.Timers > 0 && strings.HasPrefix(brokerVersion, "4."):
		return errNoTimers("scenario " + sc.Name)
	case use == Existing && c.Target.Captures():
		return fmt.Errorf("%s: on an existing stack, ids that the service makes cannot be told from those of others; let the request give {id}", c.Target.Name)
	case use == Existing && c.Target.Attached():
		return fmt.Errorf("%s: a service with a url runs against `checkback stack up`; on an existing stack, give its command or image", c.Target.Name)
	}
	if err := c.checkShard(use); err != nil {
		return err
	}
	for _, service := range c.Target.Services {
		if service.Image+service.URL != "" {
			continue
		}
		command, _ := service.Expand(map[string]string{"checkback": c.Checkback})
		program := command[0]
		if !filepath.IsAbs(program) && filepath.Base(program) != program {
			program = filepath.Join(c.Target.Dir, program)
			if filepath.Base(program) == program {
				program = "." + string(os.PathSeparator) + program
			}
		}
		if _, err := exec.LookPath(program); err != nil {
			return errors.New(proc.Mask(fmt.Sprintf("%s: cannot run `%s`: %v", c.Target.Name, service.Command[0], errors.Unwrap(err)), c.Target.Secrets))
		}
	}
	return scenario.NewSchedule(c.Scenario, c.Target, c.Seed).Check()
}
