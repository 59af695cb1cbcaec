package scenario

import (
	"slices"
	"strings"
	"testing"
)

func TestThresholdsComeFromTheFileAndTheFlags(t *testing.T) {
	const head = "rate = 5\nduration = \"5s\"\nthresholds = [\n  \"discards <= 0\",\n"
	if _, err := ParseScenario("s.toml", []byte(head+"  \"drain <= 5\",\n]\n")); err == nil || !strings.Contains(err.Error(), "s.toml:5") {
		t.Errorf("a limit with no unit gave %v", err)
	}
	sc, err := ParseScenario("s.toml", []byte(head+"]\n"))
	if err != nil {
		t.Fatal(err)
	}
	if err := sc.Adjust(Overrides{Thresholds: []string{"drian<=5s"}}); err == nil || !strings.Contains(err.Error(), `"drian"`) {
		t.Errorf("an unknown name gave %v", err)
	}
	if err := sc.Adjust(Overrides{Thresholds: []string{"drain<=5s"}}); err != nil || !slices.Equal(sc.Thresholds, []string{"discards <= 0", "drain<=5s"}) {
		t.Errorf("got %q and %v", sc.Thresholds, err)
	}
}
