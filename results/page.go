package results

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results/internal/chart"
)

// A page is as small for a long history as for a short one.
const (
	rowsOnPage     = 100
	idsOnPage      = 12
	timelineOnPage = 24
	columnsOnPage  = 1000 // of any one text
)

//go:embed page
var pageFiles embed.FS

var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": func(text string) string { return cut(plain(text), columnsOnPage) },
		"svg": func(c chart.Chart, width float64) template.HTML {
			return template.HTML(c.SVG(width)) //nolint:gosec // the chart escapes its text
		},
		"wide": func() float64 { return wideChart }, "narrow": func() float64 { return narrowChart }, "small": func() float64 { return smallChart },
		"number": number, "span": span, "ms": milliseconds, "plan": planName, "broken": broken, "topic": topicName,
		"seconds": func(ms float64) string { return fmt.Sprintf("%.1f", ms/1000) },
		"meaning": func(m oracles.Measure) string { return measureMeanings[m] },
	}).ParseFS(pageFiles, "page/*"))
})

var measureMeanings = map[oracles.Measure]string{
	oracles.CheckbackLatency: "the broker asks about a half → the service answers",
	oracles.FirstCheckWait:   "half stored → first check-back",
	oracles.Resolution:       "half stored → decided, for those checked back",
	oracles.SendLatency:      "planned start of a request → its reply",
	oracles.Visibility:       "local commit → first delivery",
	oracles.TimerLateness:    "due time → first delivery",
	oracles.TimerEffect:      "due time → the order is closed",
	oracles.GapWait:          "an ordered message reaches its consumer → applied",
}

// reportPage is what report.html shows.
type reportPage struct {
	*oracles.Report
	Sentence, Subtitle string
	Outcomes           []outcomeCard
	Gaps               []string
	Topics, Consumers  []string
	Coverage           coverage
	Cards              []violationCard
	Measures           []oracles.Measure
	Percentiles, Times []chart.Chart
	OutageLines        []string
	PlanRows           []oracles.PlanResult
	Transitions, Won   string
	Facts              []fact
	Timers             []timer
	Forecast           []string
	Faulted            int  // operations that met a fault
	Partial            bool // evidence is missing
	Cut                bool // some list is longer than the page shows
}

type outcomeCard struct {
	Title, Question string
	Verdict         oracles.Verdict
	Broken          []oracles.Invariant
}

// violationCard explains one kind of violation by its simplest finding.
type violationCard struct {
	oracles.Finding
	Count           int
	Effects         []fact
	Fix, Rerun, SQL string
	IDs             []string
	Steps           []step
}

type fact struct{ Name, Value string }

func printPage(w io.Writer, r *oracles.Report, examples stories) error {
	p := &reportPage{
		Report: r, Sentence: verdictSentence(r), Subtitle: runSentence(r), Outcomes: outcomeCards(r),
		Coverage: coverageOf(r), Cards: violationCards(r, examples), Measures: measuresOf(r),
		Percentiles: percentileCharts(r), Times: timeCharts(r), Transitions: transitions(r), Won: tally(r.Races),
		Facts: runFacts(r), Timers: timersOf(r), Forecast: forecast(r), Partial: len(evidenceGaps(r)) > 0,
	}
	p.Gaps, p.OutageLines = firstRows(missing(r), &p.Cut), firstRows(outages(r), &p.Cut)
	p.Topics = firstRows(slices.Sorted(maps.Keys(r.Counts.Topics)), &p.Cut)
	p.Consumers = firstRows(slices.Sorted(maps.Keys(r.Counts.Applied)), &p.Cut)
	p.Coverage.Rows = firstRows(p.Coverage.Rows, &p.Cut)
	for _, plan := range r.Plans {
		if plan.Plan != oracles.BurstPlan && (plan.Plan != "none" || len(plan.Outages) > 0) {
			p.Faulted += plan.Fired
		}
	}
	failing := slices.DeleteFunc(slices.Clone(r.Plans), func(p oracles.PlanResult) bool { return len(p.Broken) == 0 })
	p.PlanRows = firstRows(failing, &p.Cut)
	return pages().ExecuteTemplate(w, "report.html", p)
}

func firstRows[T any](rows []T, cut *bool) []T {
	*cut = *cut || len(rows) > rowsOnPage
	return rows[:min(len(rows), rowsOnPage)]
}

func outcomeCards(r *oracles.Report) []outcomeCard {
	business := outcomeCard{Title: "Business", Question: "Did all that committed, and nothing else, take effect once, in order and not early?", Verdict: r.Business}
	protocol := outcomeCard{Title: "Protocol", Question: "Did the broker get one decision, commit or rollback, for every half message?", Verdict: r.Protocol}
	for _, invariant := range oracles.Invariants() {
		switch {
		case r.Violations[invariant] == 0:
		case invariant.Protocol():
			protocol.Broken = append(protocol.Broken, invariant)
		default:
			business.Broken = append(business.Broken, invariant)
		}
	}
	return []outcomeCard{business, protocol}
}

// violationCards has the business's violations first.
func violationCards(r *oracles.Report, examples stories) (cards []violationCard) {
	for _, outcome := range outcomeCards(r) {
		for _, invariant := range outcome.Broken {
			f, _ := simplest(r, invariant)
			card := violationCard{
				Finding: f, Count: r.Violations[invariant], Fix: usualFix(f), Rerun: rerun(r, f.Plan, f.Outages),
				SQL: confirmingSQL(r, f), Steps: examples.abridged(f, timelineOnPage, ""),
			}
			for _, name := range append(strings.Split(f.Plan, "+"), f.Outages...) {
				if effect := effectOf(name); effect != "" {
					card.Effects = append(card.Effects, fact{name, effect})
				}
			}
			for _, other := range r.Findings {
				if other.Invariant == invariant && len(card.IDs) < idsOnPage && !slices.Contains(card.IDs, other.ID) {
					card.IDs = append(card.IDs, other.ID)
				}
			}
			cards = append(cards, card)
		}
	}
	return cards
}

// runFacts says what was run, as far as the history knows.
func runFacts(r *oracles.Report) []fact {
	h := headerOf(r)
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(h.Versions)) {
		versions = append(versions, name+" "+h.Versions[name])
	}
	onWallClock := r.Start > history.At(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
	return slices.DeleteFunc([]fact{
		{"Scenario", h.Scenario},
		{"Target", h.Target},
		{"Service SHA-256", h.ServiceSHA256},
		{"Load", either(h.Rate > 0, fmt.Sprintf("%g/s for %s", h.Rate, span(float64(h.DurationMS))), "")},
		{"Seed", either(h.Scenario != "", fmt.Sprint(h.Seed), "")},
		{"Began", either(onWallClock, time.UnixMicro(int64(r.Start)).UTC().Format("2006-01-02 15:04:05 UTC"), "")},
		{"History", span(secondsInto(r, r.End)*1000) + either(r.Settled, ", settled", ", not settled")},
		{"Versions", strings.Join(versions, ", ")},
		{"Host", either(h.HostCPUs > 0, fmt.Sprintf("%s, %g%% busy during the load", counted(h.HostCPUs, "CPU"), h.HostBusyPercent), "")},
		{"Clock error", either(h.ClockErrorMS > 0, fmt.Sprintf("%g ms", h.ClockErrorMS), "")},
		{"Rerun", h.Command},
	}, func(f fact) bool { return f.Value == "" })
}
