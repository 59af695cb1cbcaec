package load

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

// identity says what is run. It is recorded first, so that a run that never
// gets as far as its header has it too.
func (r *Run) identity() history.Event {
	return history.Event{Kind: history.Run, Header: &history.Header{
		Format: history.Format, Scenario: r.Scenario.Name, Target: r.Target.Name, Seed: r.Seed, Command: r.Command, Versions: r.stack.Versions,
	}}
}

// header says how the history is to be judged.
func (r *Run) header(clockError time.Duration) history.Event {
	broker := r.Scenario.Broker
	asked := r.schedule.Faults().Names()
	for _, outage := range r.Scenario.Outages {
		if !slices.Contains(asked, string(outage.Name)) {
			asked = append(asked, string(outage.Name))
		}
	}
	state := cmp.Or(r.Target.State, &scenario.State{})
	return history.Event{Kind: history.Run, Header: &history.Header{
		Format:               history.Format,
		TopicConsumers:       r.ledger.TopicConsumers(),
		ClockErrorMS:         float64(clockError.Microseconds()) / 1000,
		TransactionTimeoutMS: broker.TransactionTimeout.Milliseconds(),
		CheckIntervalMS:      broker.CheckInterval.Milliseconds(),
		CheckMax:             broker.CheckMax,
		Transitions:          state.Allow,
		FinalStates:          state.Final,
		CloseAfterMS:         r.ledger.Expiry().Milliseconds(),
		ClosedState:          state.Closed,
		Tables:               r.ledger.Tables(),
		Faults:               asked,
		Rate:                 r.Scenario.Rate,
		DurationMS:           r.schedule.Duration().Milliseconds(),
		ServiceSHA256:        r.serviceHash(),
		Thresholds:           r.Scenario.Thresholds,
	}}
}

func (r *Run) recordInapplicable() {
	untested := func(name, reason string) {
		if reason != "" {
			r.ledger.Record(history.Event{Kind: history.Untested, Name: name, Reason: reason})
		}
	}
	reasons := r.schedule.Inapplicable()
	for fault := range faults.All.Each() {
		untested(fault.String(), reasons[fault])
	}
	for _, o := range r.Scenario.Outages {
		untested(string(o.Name), r.obstacle(o.Name))
	}
	if r.Scenario.Burst.Timers > 0 && r.stack.Use == Existing {
		untested(oracles.BurstPlan, "it takes a topic of its own, and none is created on an existing stack")
	}
}

// serviceHash identifies the build under test by the files that its commands
// name, such as a program or a jar. It is empty if they name none.
func (r *Run) serviceHash() string {
	hash, size := sha256.New(), int64(0)
	for _, service := range r.Target.Services {
		command, _ := service.Expand(map[string]string{"checkback": r.Checkback})
		for _, path := range command {
			if service.Image != "" {
				break // they are paths in the image
			}
			if !filepath.IsAbs(path) {
				path = filepath.Join(r.Target.Dir, path)
			}
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
				continue
			}
			if file, err := os.Open(path); err == nil {
				n, _ := io.Copy(hash, file)
				size += n
				file.Close()
			}
		}
	}
	if size == 0 {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// watchHost returns a function that records how busy the host has been since.
func (r *Run) watchHost() (record func()) {
	_, _ = cpu.Percent(0, false) // the next call measures from this one
	return func() {
		if busy, err := cpu.Percent(0, false); err == nil && len(busy) == 1 {
			r.ledger.Record(history.Event{Kind: history.Run, Header: &history.Header{
				Format: history.Format, HostCPUs: runtime.NumCPU(), HostBusyPercent: math.Round(busy[0]),
			}})
		}
	}
}
