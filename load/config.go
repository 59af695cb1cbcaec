// Package load runs a scenario against a service on a real RocketMQ and MySQL,
// and records what happens as a history. It judges nothing itself.
//
// A run has phases: start, warm up, load with faults, heal, settle.
//
//	driver ─HTTP─► service ─► RocketMQ tap ─► broker ◄─ observer
//	                       └► MySQL tap ────► MySQL ◄── binlog reader
package load

import (
	"cmp"
	"context"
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
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// Config describes a run.
type Config struct {
	Scenario *scenario.Scenario
	Target   *scenario.Target
	Seed     uint64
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

// Stack is the RocketMQ and MySQL that a run needs. The broker must have the
// scenario's settings, and the database must be empty.
type Stack struct {
	NameServer string // host:port
	MySQL      MySQL
	// Replica is needed only if Config.NeedsReplica says so.
	Replica *MySQL
	// These are needed only by a scenario with that outage.
	KillBroker, PauseBroker, KillMySQL Switch
	// Versions go into the history's header. The broker's is under "rocketmq".
	Versions map[string]string
}

// Switch begins and ends an outage. End returns once the server serves again.
type Switch struct {
	Begin, End func(context.Context) error
}

func (s Switch) set(ctx context.Context, on bool) error {
	switch {
	case s.Begin == nil:
		return errors.New("this stack does not allow it")
	case on:
		return s.Begin(ctx)
	default:
		return s.End(ctx)
	}
}

// MySQL is one server.
type MySQL struct {
	Addr, Database string
	User, Password string // the service's account
	AdminDSN       string // the harness's own, in go-sql-driver's form
}

// NeedsReplica reports whether the stack must have a MySQL replica.
func (c *Config) NeedsReplica() bool {
	return slices.ContainsFunc(c.Scenario.Outages, func(o scenario.Outage) bool { return o.Name == faults.LagReplica })
}

// timed reports whether the run has delayed messages.
func (c *Config) timed() bool { return c.Target.Has(scenario.Delayed) || c.Scenario.Burst.Timers > 0 }

func (c *Config) delayLevels() (remoting.Levels, error) {
	return remoting.ParseLevels(cmp.Or(c.Scenario.Broker.Extra["messageDelayLevel"], remoting.DefaultLevels))
}

func hasTimers(brokerVersion string) bool { return !strings.HasPrefix(brokerVersion, "4.") }

func errNoTimers(who, brokerVersion string) error {
	return fmt.Errorf("%s sends timer messages, which RocketMQ %s would deliver at once: it has delay levels only; timers need 5.0 or later", who, brokerVersion)
}

// Check finds, with no stack, what it can of the mistakes in a run on a broker
// of the given version.
func (c *Config) Check(brokerVersion string) error {
	sc := c.Scenario
	if sc.Needs != "" && !c.Target.Has(sc.Needs) {
		return fmt.Errorf("scenario %s needs a [[message]] with kind = %q, and target %s has none", sc.Name, sc.Needs, c.Target.Name)
	}
	if sc.Burst.Timers > 0 && !hasTimers(brokerVersion) {
		return errNoTimers("scenario "+sc.Name, brokerVersion)
	}
	if _, err := c.delayLevels(); err != nil {
		return fmt.Errorf("scenario %s: %w", sc.Name, err)
	}
	for _, service := range c.Target.Services {
		command, _ := service.Expand(map[string]string{"checkback": c.Checkback})
		program := command[0]
		if !filepath.IsAbs(program) && filepath.Base(program) != program {
			program = filepath.Join(c.Target.Dir, program)
			if filepath.Base(program) == program {
				program = "." + string(os.PathSeparator) + program
			}
		}
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s: cannot run %q: %w", c.Target.Name, service.Command[0], errors.Unwrap(err))
		}
	}
	return scenario.NewSchedule(c.Scenario, c.Target, c.Seed).Check()
}
