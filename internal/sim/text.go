package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/checkback/checkback/internal/faults"
)

const maxScriptBytes = 16 << 20

// Parse reads a script in the form that Script.String writes: one step a line,
// after an optional setup line. A # starts a comment.
func Parse(text string) (Script, error) {
	if len(text) > maxScriptBytes {
		return Script{}, fmt.Errorf("a script has at most %d MiB", maxScriptBytes>>20)
	}
	var (
		script Script
		lines  []int // of each step
		number int
		begun  bool
	)
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		number++
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		var err error
		switch {
		case len(words) == 0:
			continue
		case len(lines) == maxSteps:
			err = fmt.Errorf("a script has at most %d steps", maxSteps)
		case !strings.EqualFold(words[0], "setup"):
			var step Step
			step, err = parseStep(words)
			script.Steps, lines = append(script.Steps, step), append(lines, number)
		case begun:
			err = errors.New("setup must come first, and only once")
		default:
			if err = setOptions(script.options(), nil, words[1:]); err == nil {
				err = script.Validate()
			}
		}
		if err != nil {
			return Script{}, fmt.Errorf("line %d: %w", number, err)
		}
		begun = true
	}
	err := script.Validate()
	if bad, ok := errors.AsType[*StepError](err); ok {
		return Script{}, fmt.Errorf("line %d: %w", lines[bad.Index], bad.Err)
	}
	return script, err
}

func parseStep(words []string) (step Step, err error) {
	step.Verb = Verb(strings.ToLower(words[0]))
	var plan *faults.Plan
	switch step.Verb {
	case Wait:
		if len(words) != 2 {
			return step, errors.New(`wait takes a duration, as in "wait 30s"`)
		}
		step.For, err = parseDuration("wait", words[1])
		return step, err
	case Outage:
		if len(words) != 3 {
			return step, errors.New(`outage takes a name and a duration, as in "outage kill-service 30s"`)
		}
		info, err := faults.ParseOutage(words[1])
		if err != nil {
			return step, err
		}
		step.Outage = info.Outage
		step.For, err = parseDuration("outage", words[2])
		return step, err
	case Order, Event, Update:
		plan = &step.Plan
	case Pay, Refund, Delete:
	default:
		return step, unknownVerb(words[0])
	}
	if len(words) < 2 {
		return step, fmt.Errorf(`%s takes a name, as in "%[1]s a"`, step.Verb)
	}
	step.ID = words[1]
	if _, err := faults.ParsePlan(step.ID); err == nil {
		return step, fmt.Errorf(`%s takes a name before its faults, as in "%[1]s a %s"`, step.Verb, step.ID)
	}
	err = setOptions(step.options(), plan, words[2:])
	return step, err
}

// setOptions reads options and, if plan is not nil, faults.
func setOptions(options []option, plan *faults.Plan, words []string) error {
	given := make([]bool, len(options))
	for _, word := range words {
		name, value, hasValue := strings.Cut(word, "=")
		i := slices.IndexFunc(options, func(o option) bool { return strings.EqualFold(o.name, name) })
		switch {
		case i >= 0 && given[i]:
			return fmt.Errorf("%s is given twice", options[i].name)
		case i >= 0:
			given[i] = true
			if err := options[i].set(value); err != nil {
				return err
			}
		case plan != nil && !hasValue:
			more, err := faults.ParsePlan(word)
			if err != nil {
				return err
			}
			*plan |= more
		default:
			names := make([]string, len(options))
			for i, o := range options {
				names[i] = o.name
			}
			return fmt.Errorf("unknown option %q; this step has %v", name, names)
		}
	}
	return nil
}

// String is the form that Parse reads.
func (s Script) String() string {
	var text strings.Builder
	if setup := spell(s.options()); setup != nil {
		fmt.Fprintln(&text, "setup", strings.Join(setup, " "))
	}
	for _, step := range s.Steps {
		fmt.Fprintln(&text, step)
	}
	return text.String()
}

// String is the step's line in a script.
func (s Step) String() string {
	switch s.Verb {
	case Wait:
		return "wait " + formatDuration(s.For)
	case Outage:
		return "outage " + string(s.Outage) + " " + formatDuration(s.For)
	}
	words := []string{string(s.Verb), s.ID}
	if s.Plan != 0 {
		words = append(words, s.Plan.String())
	}
	return strings.Join(append(words, spell(s.options())...), " ")
}
