package props

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/checkback/checkback/internal/sim"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
)

// Policy tests a check-back policy in a simulation of the whole flow. Check-backs
// arrive before, during and after the local transaction, at any instance, among
// dropped, late and repeated messages, failing queries, a lagging replica,
// deleted rows and crashes.
//
// The policy may answer Unknown as long as it is in doubt, but must decide within
// 15 undisturbed check-backs, 30 s apart. Time is virtual: it should go by
// Check.Age, and neither sleep nor read a clock. No id is used in two cases.
func Policy(t *testing.T, policy targets.Policy) {
	t.Helper()
	if policy == nil {
		t.Fatal("props.Policy: the policy is nil")
	}
	runFlow(t, sim.Service{Policy: policy}, transactions)
}

// OrderMachine tests an order state machine in the same simulation. Payments
// and refunds race the timer that closes an unpaid order, in both commit orders,
// and timers come late and twice.
func OrderMachine(t *testing.T, machine targets.OrderMachine) {
	t.Helper()
	if machine == nil {
		t.Fatal("props.OrderMachine: the state machine is nil")
	}
	runFlow(t, sim.Service{Orders: machine}, timeouts)
}

// Flow tests a policy and an order state machine together, with the cases of
// Policy and OrderMachine, ordered messages, and mixtures of all three.
func Flow(t *testing.T, service Service) {
	t.Helper()
	runFlow(t, service.simulated(), everything)
}

type flowPlan = suite.Plan[flowSetup, sim.Step]

// flowCases numbers the cases of this process, to keep their ids apart.
var flowCases atomic.Uint64

func runFlow(t *testing.T, service sim.Service, themes theme) {
	t.Helper()
	s := flowSuite(service, themes)
	s.Save = func(plan flowPlan) string {
		story, err := saveFlow(evidenceDir(t), plan, service)
		if err != nil {
			return "The history could not be saved: " + err.Error()
		}
		return story
	}
	s.Run(t)
}

func flowSuite(service sim.Service, themes theme) suite.Suite[flowSetup, sim.Step] {
	return suite.Suite[flowSetup, sim.Step]{
		Cases:        2000,
		Draw:         themes.draw,
		Covers:       themes.labels(),
		SimplerSetup: flowSetup.simpler,
		SimplerStep:  simplerFlowStep,
		Play: func(plan flowPlan, c *suite.Case) *suite.Violation {
			_, result, err := simulate(plan, service)
			if err != nil {
				return suite.Broke("the simulation ends", "%v", err)
			}
			if c.Logging() {
				for _, line := range result.Log() {
					c.Logf("%s", line)
				}
			}
			report := oracles.Check(result.History)
			observed := observe(result.History)
			observed.seen.cover(c, themes, report)
			return observed.judge(report, plan.Setup.budget != 0)
		},
	}
}

func simulate(plan flowPlan, service sim.Service) (sim.Script, *sim.Result, error) {
	script := plan.Setup.script(plan.Steps)
	service.KeySuffix = "-" + strconv.FormatUint(flowCases.Add(1), 10)
	result, err := sim.Run(script, service)
	return script, result, err
}

// evidenceDir is a folder that outlives the test.
func evidenceDir(t *testing.T) string {
	if f := flag.Lookup("test.artifacts"); f != nil && f.Value.String() == "true" {
		return t.ArtifactDir()
	}
	return os.TempDir()
}

// saveFlow writes a plan's history and script to a new folder under parent.
func saveFlow(parent string, plan flowPlan, service sim.Service) (story string, err error) {
	script, result, err := simulate(plan, service)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "checkback-")
	if err != nil {
		return "", err
	}
	historyPath, scriptPath := filepath.Join(dir, "history.jsonl"), filepath.Join(dir, "script.txt")
	if err := errors.Join(writeHistory(historyPath, result.History), os.WriteFile(scriptPath, []byte(script.String()), 0o600)); err != nil {
		return "", err
	}
	quoted := "'" + strings.ReplaceAll(historyPath, "'", `'\''`) + "'"
	return fmt.Sprintf("The script, for props.Play:\n  %s\nThe history:\n  checkback verify %s", scriptPath, quoted), nil
}

func writeHistory(path string, events []history.Event) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	w := history.NewWriter(file)
	for _, e := range events {
		if err := w.Write(e); err != nil {
			return err
		}
	}
	return w.Flush()
}
