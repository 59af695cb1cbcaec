package sim

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// option is a name=value word of a script, bound to its field. Exactly one
// pointer is set.
type option struct {
	name     string
	duration *time.Duration
	count    *int
	seed     *uint64
	word     *string
	flag     *bool
}

func (s *Script) options() []option {
	return []option{
		{name: "timeout", duration: &s.Timeout},
		{name: "interval", duration: &s.Interval},
		{name: "batch", duration: &s.OpBatch},
		{name: "max", count: &s.CheckMax},
		{name: "instances", count: &s.Instances},
		{name: "seed", seed: &s.Seed},
		{name: "busy", flag: &s.Busy},
	}
}

func (s *Step) options() []option {
	switch s.Verb {
	case Order:
		return []option{
			{name: "begin", duration: &s.Begin},
			{name: "work", duration: &s.Work},
			{name: "abort", flag: &s.Abort},
			{name: "timeout", duration: &s.Timeout},
			{name: "slow", duration: &s.Slow},
			{name: "release-after", count: &s.ReleaseAfter},
			{name: "fail-after", count: &s.FailAfter},
		}
	case Pay, Refund:
		return []option{{name: "slow", duration: &s.Slow}}
	case Event:
		return []option{{name: "group", word: &s.Group}, {name: "region", count: &s.Region}, {name: "unversioned", flag: &s.Unversioned}}
	case Update:
		return []option{{name: "late", duration: &s.Late}}
	default:
		return nil
	}
}

func checkOptions(options []option) (err error) {
	for i := 0; i < len(options) && err == nil; i++ {
		switch o := &options[i]; {
		case o.duration != nil:
			err = checkDuration(o.name, *o.duration)
		case o.count != nil && (*o.count < 0 || *o.count > maxCount):
			err = fmt.Errorf("%s is %d; it must be from 0 to %d", o.name, *o.count, maxCount)
		case o.word != nil && *o.word != "":
			err = checkName(*o.word)
		}
	}
	return err
}

// set reads the text after the "=".
func (o option) set(value string) (err error) {
	want := "a whole number"
	switch {
	case o.duration != nil:
		*o.duration, err = parseDuration(o.name, value)
		return err
	case o.count != nil:
		*o.count, err = strconv.Atoi(value)
	case o.seed != nil:
		*o.seed, err = strconv.ParseUint(value, 10, 64)
	case o.word != nil:
		*o.word = value
		return checkName(value)
	case value == "":
		*o.flag = true
	default:
		want = "no value"
		err = strconv.ErrSyntax
	}
	if err != nil {
		return fmt.Errorf("%s takes %s, not %q", o.name, want, value)
	}
	return nil
}

// spell returns the words of the options that are not zero.
func spell(options []option) (words []string) {
	for _, o := range options {
		switch {
		case o.duration != nil && *o.duration != 0:
			words = append(words, o.name+"="+formatDuration(*o.duration))
		case o.count != nil && *o.count != 0:
			words = append(words, o.name+"="+strconv.Itoa(*o.count))
		case o.seed != nil && *o.seed != 0:
			words = append(words, o.name+"="+strconv.FormatUint(*o.seed, 10))
		case o.word != nil && *o.word != "":
			words = append(words, o.name+"="+*o.word)
		case o.flag != nil && *o.flag:
			words = append(words, o.name)
		}
	}
	return words
}

func parseDuration(name, text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(text))
	if err != nil {
		return 0, fmt.Errorf("%s takes a duration such as 500ms or 2m, not %q", name, text)
	}
	return d, nil
}

func formatDuration(d time.Duration) string {
	if text := d.String(); !strings.HasSuffix(text, "m0s") {
		return text
	}
	return strings.TrimSuffix(d.String(), "0s")
}
