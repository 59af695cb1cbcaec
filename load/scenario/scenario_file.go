package scenario

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/internal/faults"
)

//go:embed builtin/*.toml
var builtinFiles embed.FS

// builtinNames is in the order of `checkback list`.
var builtinNames = []string{
	"release", "interleavings", "crash", "idle-restart", "network",
	"db-outage", "stale-replica", "exhaustion", "backlog", "timeouts", "ordering",
}

// Builtin returns fresh copies of the built-in scenarios.
func Builtin() []*Scenario {
	scenarios := make([]*Scenario, len(builtinNames))
	for i, name := range builtinNames {
		sc, err := LoadScenario(name)
		if err != nil {
			panic(err) // the files are part of the program, and a test loads each
		}
		scenarios[i] = sc
	}
	return scenarios
}

// LoadScenario returns the built-in scenario of that name, or else reads the file.
func LoadScenario(nameOrPath string) (*Scenario, error) {
	if name := strings.ToLower(nameOrPath); slices.Contains(builtinNames, name) {
		text, err := builtinFiles.ReadFile("builtin/" + name + ".toml")
		if err != nil {
			return nil, err
		}
		return ParseScenario(name, text)
	}
	text, err := readFile(nameOrPath, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("unknown scenario %q: there is no such file, and the built-in ones are %s",
			nameOrPath, strings.Join(builtinNames, ", "))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	return ParseScenario(nameOrPath, text)
}

// ParseScenario reads the text of a scenario file. Errors begin with name and a line.
func ParseScenario(name string, text []byte) (*Scenario, error) {
	t, err := parseDocument(name, text)
	if err != nil {
		return nil, err
	}
	if service := t.get("service"); service.present() {
		service.fail("this looks like a target file; give it with --target")
	}
	t.allow("description", "rate", "duration", "instances", "revive", "broker", "plan", "interleave", "outage", "needs", "hot_share", "burst", "thresholds")
	sc := &Scenario{
		Name:        name,
		Description: t.get("description").text(),
		Rate:        t.get("rate").required().number(1),
		Duration:    t.get("duration").required().duration(0, minDuration),
		Instances:   t.get("instances").integer(0, 1, maxInstances),
		Revive:      t.get("revive").boolean(),
		Broker:      readBroker(t.get("broker").table()),
		Plans:       readPlans(t.get("plan").tables()),
		Interleave:  readInterleave(t.get("interleave")),
		Needs:       readKind(t.get("needs")),
		Thresholds:  readThresholds(t.get("thresholds")),
	}
	if hot := t.get("hot_share"); hot.present() {
		sc.HotShare = hot.share(1)
	}
	if t.get("burst").present() {
		burst := t.get("burst").table().allow("timers", "at")
		sc.Burst = Burst{burst.get("timers").required().integer(1, 1, maxBurst), burst.get("at").required().duration(0, time.Second)}
	}
	t.get("rate").check(sc.checkLoad())
	readOutages(sc, t.get("outage").tables())
	if t.doc.err != nil {
		return nil, t.doc.err
	}
	return sc, nil
}

func readPlans(tables []*table) []PlanShare {
	var plans []PlanShare
	var total float64
	seen := map[faults.Plan]bool{}
	for _, t := range tables {
		t.allow("faults", "share")
		p := PlanShare{Plan: readFaults(t.get("faults").required()), Share: t.get("share").required().share(1)}
		if seen[p.Plan] {
			t.get("faults").fail("%s is planned twice", p.Plan)
		}
		seen[p.Plan] = true
		if total += p.Share; total > 1+1e-9 {
			t.get("share").fail("the shares so far add up to %.4g, but an operation gets one plan: keep them within 1", total)
		}
		plans = append(plans, p)
	}
	return plans
}

// readFaults takes "a+b" or ["a", "b"].
func readFaults(v value) faults.Plan {
	names, ok := v.raw.(string)
	if !ok {
		var parts []string
		for _, item := range v.list(`fault names such as "hold-commit+drop-end"`) {
			parts = append(parts, item.text())
		}
		names = strings.Join(parts, "+")
	}
	plan, err := parsePlan(names)
	v.check(err)
	if plan == 0 {
		v.fail("name at least one fault; operations outside every plan meet none")
	}
	return plan
}

func parsePlan(text string) (faults.Plan, error) {
	plan, err := faults.ParsePlan(text)
	if err != nil {
		return 0, err
	}
	return plan, plan.Validate()
}

func readInterleave(v value) Interleave {
	if !v.present() {
		return Interleave{}
	}
	t := v.table().allow("max_faults", "each")
	return Interleave{
		MaxFaults: t.get("max_faults").required().integer(1, 1, maxInterleaved),
		Each:      t.get("each").integer(5, 1, maxEach),
	}
}

func readOutages(sc *Scenario, tables []*table) {
	if len(tables) > maxOutages {
		tables[maxOutages].fail("over the limit of %d outages", maxOutages)
		return
	}
	start := func(t *table) time.Duration { return t.get("at").required().duration(0, 0) }
	for _, t := range tables {
		t.allow("name", "at", "for")
	}
	slices.SortStableFunc(tables, func(a, b *table) int { return cmp.Compare(start(a), start(b)) })
	for _, t := range tables {
		info, err := faults.ParseOutage(t.get("name").required().text())
		t.get("name").check(err)
		sc.Outages = append(sc.Outages, Outage{Name: info.Outage, At: start(t), For: t.get("for").required().duration(0, time.Millisecond)})
	}
	if i, err := sc.checkOutages(); err != nil {
		tables[i].check(err)
	}
}
