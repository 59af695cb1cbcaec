package faults

import (
	"slices"
	"strings"
	"testing"
)

func TestPlansReadBack(t *testing.T) {
	for p := Plan(0); p <= All; p += 7 {
		if got, err := ParsePlan(p.String()); err != nil || got != p {
			t.Fatalf("%s read as %s, %v", p, got, err)
		}
	}
}

func TestParsePlan(t *testing.T) {
	if got, err := ParsePlan(" Drop-End + hold-commit"); err != nil || got.String() != "hold-commit+drop-end" {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := ParsePlan("drop-end+drop-ned"); err == nil || !strings.Contains(err.Error(), `"drop-ned"`) {
		t.Errorf("got %v", err)
	}
}

func TestCombinationsAreValidAndSimplestFirst(t *testing.T) {
	got := Combinations(DropEnd|DuplicateEnd|DropAnswer, 3)
	if want := []Plan{DropEnd, DuplicateEnd, DropEnd | DropAnswer}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
