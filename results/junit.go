package results

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/checkback/checkback/oracles"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Name    string     `xml:"name,attr"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func junitNoteOf(message string, lines ...string) *junitNote {
	for i, line := range lines {
		lines[i] = plain(line)
	}
	return &junitNote{plain(message), strings.Join(lines, "\n")}
}

// printJUnit has a case for each invariant and threshold, and one for the
// evidence. That one is an error if any is missing, so that only a pass is green.
func printJUnit(w io.Writer, r *oracles.Report) error {
	h := headerOf(r)
	suite := junitSuite{Name: plain(strings.TrimSpace("checkback " + h.Scenario + " " + h.Target)), Time: fmt.Sprintf("%.3f", secondsInto(r, r.End))}
	evidence := junitCase{Class: "checkback.evidence", Name: "evidence is complete"}
	if len(r.Missing) > 0 {
		evidence.Error = junitNoteOf("inconclusive: "+r.Missing[0].Reason, missing(r)...)
	}
	suite.add(evidence)
	for _, invariant := range oracles.Invariants() {
		suite.add(invariantCase(r, invariant))
	}
	for _, th := range r.Thresholds {
		c := junitCase{Class: "checkback.thresholds", Name: plain(th.Threshold)}
		if th.Verdict == oracles.Fail {
			c.Failure = junitNoteOf(th.Detail)
		} else if th.Verdict != oracles.Pass {
			c.Skipped = junitNoteOf(th.Detail)
		}
		suite.add(c)
	}
	text, err := xml.MarshalIndent(junitSuites{Name: "checkback", Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func invariantCase(r *oracles.Report, invariant oracles.Invariant) junitCase {
	c := junitCase{Class: "checkback." + either(invariant.Protocol(), "protocol", "business"), Name: "no " + string(invariant)}
	switch f, found := simplest(r, invariant); {
	case found:
		lines := []string{"Simplest plan: " + planName(f.Plan, f.Outages), "Likely cause: " + f.Cause, "Usual fix: " + usualFix(f), "Example: " + f.ID}
		if command := rerun(r, f.Plan, f.Outages); command != "" {
			lines = append(lines, "Rerun: "+command)
		}
		c.Failure = junitNoteOf(fmt.Sprintf("%s %s: %s", number(r.Violations[invariant]), invariant, invariant.Meaning()), lines...)
	case untested(r, invariant) != "":
		c.Skipped = junitNoteOf(untested(r, invariant))
	case len(evidenceGaps(r)) > 0:
		c.Skipped = junitNoteOf("inconclusive: evidence is missing")
	}
	return c
}

func (s *junitSuite) add(c junitCase) {
	s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}
