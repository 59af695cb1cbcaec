package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles"
)

const (
	plansOnScreen    = 3
	timelineOnScreen = 11
)

// failure prints the failing plans, and the story of one failure.
func (s *screen) failure(r *oracles.Report, examples stories, paths []string) {
	if len(r.Findings) == 0 {
		return
	}
	f := featured(r.Findings)
	s.line("")
	s.failingPlans(r.Plans, f)
	s.field("Simplest", 3, fmt.Sprintf("%s under %s: %s", f.Invariant, planName(f.Plan, f.Outages), f.Cause))
	if command := rerun(r, f.Plan, f.Outages); command != "" {
		// Never cut, so that it can be copied.
		s.lines = append(s.lines, fmt.Sprintf("%-*s%s", labelColumns, "Rerun", plain(command)))
	}
	s.field("Example", 2, f.ID+either(f.Topic != "", " on "+f.Topic, ""))
	hint := "; checkback explain shows all"
	if len(paths) == 1 && plain(paths[0]+f.ID) == paths[0]+f.ID {
		const room = screenColumns - len("         …  9999 more lines")
		command := fmt.Sprintf(": checkback explain %s%s %s", either(strings.HasPrefix(f.ID, "-"), "-- ", ""), shellQuote(paths[0]), shellQuote(f.ID))
		hint = either(columns(command) <= room, command, hint)
	}
	for _, step := range examples.abridged(f, timelineOnScreen, hint) {
		s.line("%s", step)
	}
}

// featured is the simplest finding that the business would notice, or else the simplest.
func featured(findings []oracles.Finding) oracles.Finding {
	i := slices.IndexFunc(findings, func(f oracles.Finding) bool { return !f.Invariant.Protocol() })
	return findings[max(i, 0)]
}

// failingPlans prints a few, simplest first. The simplest for each invariant
// takes precedence, and the cause of f's is left for later.
func (s *screen) failingPlans(plans []oracles.PlanResult, f oracles.Finding) {
	failing := slices.DeleteFunc(slices.Clone(plans), func(p oracles.PlanResult) bool { return broken(p.Broken) == "" })
	shown := map[int]bool{}
	for _, invariant := range oracles.Invariants() {
		if i := slices.IndexFunc(failing, func(p oracles.PlanResult) bool { return p.Broken[invariant] > 0 }); i >= 0 && len(shown) < plansOnScreen {
			shown[i] = true
		}
	}
	for i := 0; len(shown) < min(plansOnScreen, len(failing)); i++ {
		shown[i] = true
	}
	if len(failing) > 0 {
		s.line("Failing plans, simplest first%s", either(len(shown) < len(failing), fmt.Sprintf(" (%d of %d)", len(shown), len(failing)), ""))
	}
	causes := map[string]bool{"": true, f.Cause: true}
	for i, p := range failing {
		if !shown[i] {
			continue
		}
		s.line("  %s: %s in %s", planName(p.Plan, p.Outages), broken(p.Broken), counted(p.Fired, "operation"))
		if !causes[p.Cause] {
			s.field("", 2, p.Cause)
		}
		causes[p.Cause] = true
	}
}

func planName(plan string, outages []string) string {
	if plan = cmp.Or(plan, "none"); plan == "none" {
		plan = either(len(outages) > 0, "no other fault", "no fault")
	}
	return plan + either(len(outages) > 0, " during "+strings.Join(outages, ", "), "")
}

// rerun is the command that runs one plan alone, or "" if the history names no
// command. Faults that make no plan by themselves need the whole run again.
func rerun(r *oracles.Report, plan string, outages []string) string {
	if r.Run == nil || r.Run.Command == "" {
		return ""
	}
	parsed, err := faults.ParsePlan(cmp.Or(plan, "none"))
	if err != nil || parsed.Validate() != nil {
		return r.Run.Command
	}
	return r.Run.Command + " --plan " + parsed.String() + either(len(outages) > 0, " --keep-outages", "")
}
