package props

import (
	"fmt"
	"strings"

	"github.com/checkback/checkback/internal/sim"
	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/targets"
)

// Service is the code that the simulated service runs. The zero value is the
// reference service.
type Service struct {
	Policy targets.Policy       // nil means targets.FencedPolicy
	Orders targets.OrderMachine // nil means targets.StepOrder
}

func (s Service) simulated() sim.Service { return sim.Service{Policy: s.Policy, Orders: s.Orders} }

// Playback is what happened when a script was played.
type Playback struct {
	Log     []string // the state transitions, in order
	History []history.Event
	Report  *oracles.Report
}

// Play runs a hand-written script on a virtual clock until all has settled, and
// judges its history. An error names the line of the script that is wrong.
//
// A script has one step a line. Only wait takes time; the others start
// something and go on. docs/simulation.md lists the options.
//
//	setup max=15 instances=2
//	order a hold-commit+drop-end timeout=30s
//	wait 10s
//	pay a slow=1s
//	outage kill-service 1m
func Play(script string, service Service) (*Playback, error) {
	parsed, err := sim.Parse(script)
	if err != nil {
		return nil, fmt.Errorf("script: %w", err)
	}
	result, err := sim.Run(parsed, service.simulated())
	if err != nil {
		return nil, err
	}
	return &Playback{result.Log(), result.History, oracles.Check(result.History)}, nil
}

// String is the log, and then the verdict with its reasons.
func (p *Playback) String() string {
	var text strings.Builder
	for _, line := range p.Log {
		fmt.Fprintln(&text, line)
	}
	fmt.Fprintln(&text, "verdict:", p.Report.Verdict)
	for _, reason := range reasons(p.Report) {
		fmt.Fprintln(&text, " ", reason)
	}
	return text.String()
}

// reasons says why a report is not a pass.
func reasons(report *oracles.Report) []string {
	var lines []string
	for _, f := range report.Findings {
		lines = append(lines, fmt.Sprintf("%s, %s: %s", f.Invariant, f.ID, f.Cause))
	}
	for _, m := range report.Missing {
		lines = append(lines, "missing: "+m.Reason)
	}
	return lines
}
