package suite

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// numbers is a suite whose target does what trouble does on a number of 50 or
// more that comes after a 7.
func numbers(trouble func() *Violation) Suite[struct{}, int] {
	return Suite[struct{}, int]{
		Cases: 500,
		Draw: func(t *rapid.T) Plan[struct{}, int] {
			return Plan[struct{}, int]{Steps: rapid.SliceOfN(rapid.IntRange(0, 99), 10, 30).Draw(t, "steps")}
		},
		Play: func(p Plan[struct{}, int], c *Case) *Violation {
			for i, n := range p.Steps {
				c.Step(i)
				c.Cover("a step")
				c.Logf("saw %d", n)
				if n >= 50 && slices.Contains(p.Steps[:i], 7) {
					return trouble()
				}
			}
			return nil
		},
		Covers:      []string{"never", "a step"},
		SimplerStep: func(n int) []int { return Smaller(n, 0) },
	}
}

func broken() *Violation { return Broke("small after seven", "it was large") }

func TestFindShrinksEveryKindOfFailure(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for _, tc := range []struct {
		name, promise, detail string
		trouble               func() *Violation
		patience              time.Duration
	}{
		{"violation", "small after seven", "it was large", broken, 0},
		{"panic", NoPanic, "suite_test.go", func() *Violation { panic("boom") }, 0},
		{"goexit", NoPanic, "Goexit", func() *Violation { runtime.Goexit(); return nil }, 0},
		{"hang", NoHang, "no progress", func() *Violation { <-release; return nil }, 500 * time.Millisecond},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := numbers(tc.trouble).Find(Options{Seed: 1, Patience: tc.patience}).Failure
			if f == nil {
				t.Fatal("no failure")
			}
			if f.Promise != tc.promise || !strings.Contains(f.Detail, tc.detail) || !slices.Equal(f.Steps, []int{7, 50}) {
				t.Errorf("got\n%v", f)
			}
		})
	}
}

func TestASeedDecidesThePlans(t *testing.T) {
	find := func(seed uint64) Result[struct{}, int] {
		return numbers(broken).Find(Options{Seed: seed, ShrinkTime: -1})
	}
	if a, b := find(1), find(1); !reflect.DeepEqual(a, b) {
		t.Errorf("one seed gave\n%v\nand\n%v", a.Failure, b.Failure)
	}
	if a, b := find(1), find(2); reflect.DeepEqual(a.Failure, b.Failure) {
		t.Errorf("two seeds gave\n%v", a.Failure)
	}
}

func TestAFailureThatDoesNotRepeatIsStillReported(t *testing.T) {
	once := broken()
	f := numbers(func() (v *Violation) { v, once = once, nil; return v }).Find(Options{Seed: 1}).Failure
	if f == nil || !strings.Contains(f.Detail, "not deterministic") {
		t.Errorf("got\n%v", f)
	}
}

// recorder is a test that keeps what it is told.
type recorder struct {
	testing.TB
	logged, failed string
}

func (r *recorder) Name() string                      { return "TestMine/it's" }
func (r *recorder) Log(args ...any)                   { r.logged += fmt.Sprint(args...) }
func (r *recorder) Fatalf(format string, args ...any) { r.failed += fmt.Sprintf(format, args...) }

func TestRunTellsTheStory(t *testing.T) {
	r, s := &recorder{TB: t}, numbers(broken)
	s.Save = func(p Plan[struct{}, int]) string { return fmt.Sprint("saved ", p.Steps) }
	s.Run(r)
	for _, want := range []string{
		"Broken promise: small after seven\nSteps (2):\n  1. 7\n  2. 50\nLog:\n  saw 7\n  saw 50\n",
		"it was large\nsaved [7 50]\n",
		`go test -run '^TestMine$/^it'\''s$' -rapid.seed=`,
	} {
		if !strings.Contains(r.failed, want) {
			t.Errorf("the story lacks %q:\n%s", want, r.failed)
		}
	}
}

func TestRunObeysRapidChecksAndShowsWhatWasNotCovered(t *testing.T) {
	t.Setenv("RAPID_CHECKS", "set") // rapid has read its value already
	checks, _ := rapidFlag[int]("checks")
	r := &recorder{TB: t}
	numbers(func() *Violation { return nil }).Run(r)
	if want := fmt.Sprintf("      0  never\n%7d  a step", checks); r.failed != "" || !strings.HasSuffix(r.logged, want) {
		t.Errorf("failed with %q and logged\n%s\nwant the end\n%s", r.failed, r.logged, want)
	}
}
