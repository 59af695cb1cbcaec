package results

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/checkback/checkback/oracles"
)

// printMarkdown writes summary.md: the screen, and then all that it leaves out.
func printMarkdown(w io.Writer, r *oracles.Report, examples stories) error {
	var s screen
	s.summary(r)
	s.failure(r, examples, nil)
	var page markdown
	fmt.Fprintf(&page.Builder, "# checkback: %s\n\n", r.Verdict)
	for _, line := range s.lines {
		page.WriteString(strings.TrimRight("    "+line, " ") + "\n")
	}
	page.list("Missing evidence", missing(r))
	page.list("Thresholds", thresholds(r))
	page.table("Violations", violationRows(r), "Invariant", "Count", "Simplest plan", "Likely cause", "Usual fix", "Ids")
	page.table("Result by plan", planRows(r), "Plan", "Outages", "Tried", "Fired", "Broken", "Likely cause", "Example", "Rerun")
	page.table("Faults", faultRows(r), "Fault", "Operations hit", "Not tested because")
	page.list("Outages", outages(r))
	page.table("Topics", topicRows(r), "Topic", "Requested", "Committed", "Rolled back", "No outcome", "Delivered", "Undelivered", "Discarded")
	var facts [][]string
	for _, f := range runFacts(r) {
		facts = append(facts, []string{f.Name, code(f.Value)})
	}
	page.table("What was run", facts, "", "")
	_, err := io.WriteString(w, page.String())
	return err
}

func violationRows(r *oracles.Report) [][]string {
	var rows [][]string
	for _, card := range violationCards(r, stories{}) {
		var ids []string
		for _, id := range card.IDs[:min(len(card.IDs), 3)] {
			ids = append(ids, code(id))
		}
		rows = append(rows, []string{
			string(card.Invariant), number(card.Count), code(planName(card.Plan, card.Outages)), prose(card.Cause), prose(card.Fix), strings.Join(ids, ", "),
		})
	}
	return rows
}

func planRows(r *oracles.Report) [][]string {
	var rows [][]string
	for _, p := range r.Plans {
		failures := broken(p.Broken)
		rows = append(rows, []string{
			code(p.Plan), code(strings.Join(p.Outages, ", ")), number(p.Tried), number(p.Fired),
			failures, prose(p.Cause), code(p.Example), code(either(failures != "", rerun(r, p.Plan, p.Outages), "")),
		})
	}
	return rows
}

func faultRows(r *oracles.Report) [][]string {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(r.Hits)) {
		rows = append(rows, []string{code(name), number(r.Hits[name]), ""})
	}
	for _, name := range slices.Sorted(maps.Keys(r.NotTested)) {
		rows = append(rows, []string{code(name), "", prose(r.NotTested[name])})
	}
	return rows
}

func topicRows(r *oracles.Report) [][]string {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(r.Counts.Topics)) {
		t := r.Counts.Topics[name]
		rows = append(rows, []string{
			code(name), number(t.Requested), number(t.Committed), number(t.RolledBack), number(t.NoOutcome),
			number(t.Delivered), number(t.Undelivered), number(t.Discarded),
		})
	}
	return rows
}

// markdown is a page. A section with no content is left out.
type markdown struct {
	strings.Builder
}

func (m *markdown) list(title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(&m.Builder, "\n## %s\n\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(&m.Builder, "- %s\n", prose(item))
	}
}

func (m *markdown) table(title string, rows [][]string, header ...string) {
	if len(rows) > 0 {
		fmt.Fprintf(&m.Builder, "\n## %s\n\n| %s |\n%s|\n", title, strings.Join(header, " | "), strings.Repeat("|---", len(header)))
	}
	for _, row := range rows {
		fmt.Fprintf(&m.Builder, "| %s |\n", strings.Join(row, " | "))
	}
}

var (
	// markup finds what could begin formatting, HTML, a link or a nested list.
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#@$!]|:/|\\.\\pL|^[-+]")
	backticks = regexp.MustCompile("`+")
)

// prose is a text that Markdown shows as it is.
func prose(text string) string {
	return markup.ReplaceAllStringFunc(plain(text), func(found string) string { return `\` + found })
}

// code is a code span for a table cell.
func code(text string) string {
	if text == "" {
		return ""
	}
	text = strings.ReplaceAll(plain(text), "|", `\|`)
	fence, pad := "`", ""
	for _, run := range backticks.FindAllString(text, -1) {
		fence, pad = max(fence, run+"`"), " "
	}
	return fence + pad + text + pad + fence
}
