package scenario

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/checkback/checkback/internal/faults"
)

const head = "rate = 100\nduration = \"10s\"\n"

func builtin(t *testing.T, name string, o Overrides) *Scenario {
	t.Helper()
	sc, err := LoadScenario(name)
	if err == nil {
		err = sc.Adjust(o)
	}
	if err != nil {
		t.Fatal(err)
	}
	return sc
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error: %v\nwant it to hold: %s", err, want)
	}
}

func outage(name, at, length string) string {
	return "[[outage]]\nname = '" + name + "'\nat = '" + at + "'\nfor = '" + length + "'\n"
}

func TestEveryEmbeddedFileIsBuiltIn(t *testing.T) {
	files, err := fs.Glob(builtinFiles, "builtin/*.toml")
	if err != nil || len(files) != len(Builtin()) {
		t.Fatalf("%d files, %d scenarios, error %v", len(files), len(Builtin()), err)
	}
	for _, sc := range Builtin() {
		if sc.Description == "" || len(sc.Plans)+sc.Interleave.Each == 0 {
			t.Errorf("%s has no description or no plan", sc.Name)
		}
	}
}

func TestScenarioAsPeopleSaveIt(t *testing.T) {
	clean := head + `instances = 2
[broker]
timers = "production"
check_max = 20
[broker.settings]
flushDiskType = "SYNC_FLUSH"
waitTimeMillsInSendQueue = 500
[[plan]]
faults = "hold-commit+drop-end"
share = 0.25
` + outage("kill-broker", "5s", "1m30s") + outage("refuse-mysql", "0s", "2s")
	want := &Scenario{
		Name: "s.toml", Rate: 100, Duration: 10 * time.Second, Instances: 2,
		Broker: Broker{6 * time.Second, 30 * time.Second, 3 * time.Second, 20,
			map[string]string{"flushDiskType": "SYNC_FLUSH", "waitTimeMillsInSendQueue": "500"}},
		Plans:   []PlanShare{{faults.HoldCommit | faults.DropEnd, 0.25}},
		Outages: []Outage{{faults.RefuseMySQL, 0, 2 * time.Second}, {faults.KillBroker, 5 * time.Second, 90 * time.Second}},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":       clean,
		"BOM":         "\ufeff" + clean,
		"UTF-16":      utf16,
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"letter case": strings.NewReplacer("rate", "Rate", "[[plan", "[[PLAN", "drop-end", "Drop-End", "kill", "KILL", "production", "Production", "10s", "10S").Replace(clean),
		"spellings":   strings.NewReplacer(`"hold-commit+drop-end"`, `["drop-end", "hold-commit"]`, "1m30s", "1m 30 s", "'0s'", "0", "100", "100.0").Replace(clean),
	} {
		if got, err := ParseScenario("s.toml", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, error %v", name, got, err)
		}
	}
}

func TestBadScenarioNamesLineAndCause(t *testing.T) {
	plan := func(names, share string) string { return "[[plan]]\nfaults = '" + names + "'\nshare = " + share + "\n" }
	for _, c := range []struct{ text, want string }{
		{"", "s.toml: rate is missing"},
		{"rate = 1\nduration = 10s", "s.toml:2: not valid toml"},
		{head + "rate = 2", "s.toml:3: not valid toml"},
		{head + "RATE = 2", "s.toml:3: RATE: already set as rate"},
		{"\nrat = 1", "s.toml:2: rat: unknown key; the keys here are description, rate,"},
		{"rate = '1'", "s.toml:1: rate: want a number, found text"},
		{"rate = nan\nduration = '1s'", "s.toml:1: rate: want a rate of"},
		{"rate = 1\nduration = 30", `s.toml:2: duration: want a time with its unit, such as "30s" or "500ms", found 30`},
		{"rate = 1\nduration = '1 2s'", "s.toml:2: duration: want a time with its unit"},
		{"rate = 1\nduration = '25h'", "s.toml:2: duration: want 100ms to 24h"},
		{"rate = 10000\nduration = '1h'", "36000000 operations, over the limit"},
		{head + "instances = 0", "s.toml:3: instances: want 1 to 32"},
		{head + "[[service]]", "s.toml:3: service: this looks like a target file"},
		{head + "[plan]", "s.toml:3: plan: want sections in double brackets, [[plan]]"},
		{head + plan("drop-end", "0.1") + plan("drop-it", "0.1"), `s.toml:7: plan.faults: unknown fault "drop-it"`},
		{head + "plan = [\n{faults = 'drop-end', share = 0.1},\n{faults = 'redeliver'}]", "s.toml:5: plan.share is missing"},
		{head + plan("drop-answer", "0.1"), "s.toml:4: plan.faults: drop-answer needs a check-back"},
		{head + plan("none", "0.1"), "name at least one fault"},
		{head + plan("drop-end", "5"), "s.toml:5: plan.share: want a fraction"},
		{head + plan("drop-end", "0.6") + plan("redeliver", "0.6"), "s.toml:8: plan.share: the shares so far add up to 1.2"},
		{head + plan("drop-end", "0.1") + plan("DROP-END", "0.1"), "planned twice"},
		{head + "[interleave]\neach = 1", "s.toml:3: interleave.max_faults is missing"},
		{head + "[broker]\ntimers = 'slow'", "s.toml:4: broker.timers: unknown timers"},
		{head + "[broker.settings]\ntransactionCheckMax = 1", "s.toml:4: broker.settings.transactionCheckMax: set check_max"},
		{head + "[broker.settings]\na = \"1\\nb=2\"", "cannot hold a line break"},
		{head + outage("flood", "1s", "1s"), `s.toml:4: outage.name: unknown outage "flood"`},
		{head + outage("kill-mysql", "11s", "1s"), "s.toml:3: outage: kill-mysql at 11s for 1s would begin after the load"},
		{head + outage("kill-mysql", "2s", "1s") + outage("stall-mysql", "1s", "2s"), "s.toml:3: outage: kill-mysql at 2s for 1s overlaps stall-mysql"},
		{head + outage("kill-mysql", "1s", "150s"), "for 2m30s, and the broker may discard a half after check_max 150 × check_interval 1s = 2m30s"},
		{head + "broker.check_max = 5\n" + outage("kill-mysql", "1s", "3s") + outage("cut-broker", "5s", "3s"), "s.toml:8: outage: from kill-mysql at 1s, the service cannot answer check-backs for 6s"},
		{"a = " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "s.toml:1: nested deeper than the limit"},
		{"a = " + strings.Repeat("[", 1_000_000), "s.toml:1: "},
		{strings.Repeat("a.", 100_000) + "a = 1", "s.toml:1: nested deeper than the limit"},
		{strings.Repeat("#", maxFileBytes+1), "over the limit of 1 MiB"},
		{head + "description = '\xd6\xd0'", "s.toml:3: not valid toml"},
	} {
		_, err := ParseScenario("s.toml", []byte(c.text))
		wantError(t, err, c.want)
	}
}

func TestOutagesWithinTheCheckBudget(t *testing.T) {
	const small = "rate = 1\nduration = '1m'\nbroker.check_max = 5\n"
	for name, text := range map[string]string{
		"meant":            small + "revive = true\n" + outage("kill-mysql", "1s", "1m"),
		"no checks spent":  small + outage("pause-broker", "1s", "1m"),
		"far apart":        small + outage("kill-mysql", "1s", "4s") + outage("kill-mysql", "30s", "4s"),
		"at the same time": small + outage("kill-mysql", "1s", "4s") + outage("kill-service", "1s", "4s"),
	} {
		if _, err := ParseScenario(name, []byte(text)); err != nil {
			t.Error(err)
		}
	}
}

func TestLoadScenarioFromPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mine.toml")
	_, err := LoadScenario(path)
	wantError(t, err, "no such file, and the built-in ones are release, ")
	_, err = LoadScenario(filepath.Dir(path))
	wantError(t, err, "is a directory")
	if err := os.WriteFile(path, []byte(head), 0o600); err != nil {
		t.Fatal(err)
	}
	sc := builtin(t, path, Overrides{})
	want := map[string]string{"transactionTimeOut": "3000", "transactionCheckInterval": "1000", "transactionOpBatchInterval": "50", "transactionCheckMax": "150"}
	if sc.Name != path || !maps.Equal(sc.Broker.Settings(), want) || sc.Broker.Chance() != 5*time.Second {
		t.Errorf("got %+v", sc)
	}
}

func TestAdjust(t *testing.T) {
	for name, want := range map[string]Outage{
		"Release":      {faults.RefuseMySQL, 2500 * time.Millisecond, 2 * time.Second},
		"idle-restart": {faults.KillService, 5 * time.Second, time.Second},
		"backlog":      {faults.PauseChecks, 0, 7 * time.Second},
	} {
		if got := builtin(t, name, Overrides{Duration: 5 * time.Second}).Outages[0]; got != want {
			t.Errorf("%s for 5s: got %v, want %v", name, got, want)
		}
	}
	for _, c := range []struct {
		name    string
		o       Overrides
		plans   []PlanShare
		outages int
	}{
		{"release", Overrides{Plan: "drop-end+hold-commit"}, []PlanShare{{faults.HoldCommit | faults.DropEnd, 0.05}}, 0},
		{"release", Overrides{Plan: "none", KeepOutages: true}, nil, 1},
		{"interleavings", Overrides{Plan: "redeliver", Rate: 2}, []PlanShare{{faults.Redeliver, 0.5}}, 0},
		{"backlog", Overrides{Plan: "drop-end", KeepOutages: true}, []PlanShare{{faults.DropEnd, 1}}, 1},
	} {
		if sc := builtin(t, c.name, c.o); !reflect.DeepEqual(sc.Plans, c.plans) || len(sc.Outages) != c.outages || sc.Interleave != (Interleave{}) {
			t.Errorf("%s with %+v: got %+v", c.name, c.o, sc)
		}
	}
	if b := builtin(t, "release", Overrides{Timers: "production"}).Broker; b.CheckMax != 15 || b.Chance() != 37*time.Second {
		t.Errorf("production timers: got %+v", b)
	}
}

func TestRefusedAdjustChangesNothing(t *testing.T) {
	for want, o := range map[string]Overrides{
		"want a rate":        {Rate: -1},
		"want a duration":    {Duration: -time.Second},
		"overlaps":           {Duration: 5 * time.Second},
		"unknown fault":      {Rate: 1, Plan: "nope"},
		"needs a check-back": {Plan: "drop-check"},
		"unknown timers":     {Timers: "slow"},
	} {
		sc := builtin(t, "db-outage", Overrides{})
		wantError(t, sc.Adjust(o), want)
		if !reflect.DeepEqual(sc, builtin(t, "db-outage", Overrides{})) {
			t.Errorf("%+v changed the scenario", o)
		}
	}
}

func FuzzFiles(f *testing.F) {
	f.Add(head + "[[plan]]\nfaults = ['drop-end']\nshare = 1\n[interleave]\nmax_faults = 1\n" + outage("kill-mysql", "1s", "1s"))
	f.Add(smallTarget)
	f.Fuzz(func(t *testing.T, text string) {
		_, scenarioErr := ParseScenario("f.toml", []byte(text))
		if strings.Contains(strings.ToLower(text), "schema") {
			return // it would read whatever file the text names
		}
		_, targetErr := ParseTarget("f.toml", "", []byte(text))
		for _, err := range []error{scenarioErr, targetErr} {
			if err != nil && !strings.HasPrefix(err.Error(), "f.toml:") {
				t.Errorf("the error does not name the file: %v", err)
			}
		}
	})
}
