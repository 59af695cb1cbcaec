// Package load runs a scenario against a service on a real RocketMQ and MySQL,
// and records what happens as a history. It judges nothing itself.
//
// A run has phases: start, warm up, load with faults, heal, settle.
//
//	driver ─HTTP─► service ─► RocketMQ tap ─► broker ◄─ observer
//	                       └► MySQL tap ────► MySQL ◄── binlog reader
package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/checkback/checkback/internal/faults"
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
	// Versions go into the history's header.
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

// Check finds what it can of the mistakes in c with no stack.
func (c *Config) Check() error {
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
