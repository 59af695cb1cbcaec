package sim

import (
	"reflect"
	"strings"
	"testing"
)

const everyOption = `setup timeout=3s interval=1s batch=50ms max=150 instances=2 seed=9 busy
order a hold-commit+fail-check-query begin=1s work=2m abort timeout=30s slow=1.5s release-after=1 fail-after=2
pay a slow=1s
refund a
delete a
event x fail-apply group=g region=2 unversioned
update 订单 redeliver late=5s
outage kill-service 1m
wait 10ms
`

func TestParseReadsWhatStringWrites(t *testing.T) {
	script, err := Parse(everyOption)
	if err != nil || script.String() != everyOption {
		t.Fatalf("got %v:\n%v", err, script)
	}
	untidy := "\ufeff# a comment\n\n" + strings.NewReplacer(
		"\n", "  # why\r\n\r\n\t", "order", "ORDER", "work=2m", "Work=120S", "kill-service", "Kill-Service", "+", " ",
	).Replace(everyOption)
	if same, err := Parse(untidy); err != nil || !reflect.DeepEqual(same, script) {
		t.Fatalf("got %v:\n%v", err, same)
	}
}

func TestParseNamesTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\nordr a":                     `line 2: unknown step "ordr"`,
		"order":                        "line 1: order takes a name",
		"order drop-end":               "line 1: order takes a name before its faults",
		"order a\x1b[0m":               `line 1: "a\x1b[0m" is not a name`,
		"order a drop-ends":            `line 1: unknown fault "drop-ends"`,
		"order a drop-check":           "line 1: drop-check needs a check-back",
		"order a late=1s":              `line 1: unknown option "late"`,
		"order a work=5":               "line 1: work takes a duration",
		"order a work=-1s":             "line 1: work is -1s",
		"order a work=1s work=2s":      "line 1: work is given twice",
		"order a abort=no":             "line 1: abort takes no value",
		"order a release-after=1":      "line 1: release-after needs",
		"order a\n# note\norder a":     `line 3: the name "a" is taken`,
		"event a\nupdate a":            `line 2: the name "a" is taken`,
		"pay a":                        `line 1: no earlier step places order "a"`,
		"event x drop-end":             "line 1: drop-end needs a transactional message",
		"wait":                         "line 1: wait takes a duration",
		"wait 25h":                     "line 1: wait is 25h",
		"outage flood 1s":              `line 1: unknown outage "flood"`,
		"wait 1s\nsetup max=1":         "line 2: setup must come first",
		"setup max=-1":                 "line 1: max is -1",
		"setup interval=1us":           "line 1: interval is 1µs",
		"setup max=many":               "line 1: max takes a whole number",
		strings.Repeat("pay a\n", 2e5): "line 100001: a script has at most",
	} {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}
