package props

import (
	"errors"
	"testing"
	"time"

	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
)

func TestScheduler(t *testing.T) {
	t.Parallel()
	Scheduler(t, targets.NewScheduler)
}

func TestFlawedSchedulers(t *testing.T) {
	t.Parallel()
	for _, target := range flawed.Schedulers() {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			mustCatchStructure(t, schedulerSuite(target.Build), target.Name == "lock-kept-on-error")
		})
	}
}

// mustCatchStructure requires a short failure of the right kind on every seed.
func mustCatchStructure[C, S any](t *testing.T, s suite.Suite[C, S], hangs bool) {
	t.Helper()
	var latest, longest int
	var failure *suite.Failure[C, S]
	for _, seed := range suite.Seeds(t) {
		options := suite.Options{Seed: seed}
		if hangs {
			options.Patience = 500 * time.Millisecond
		}
		result := s.Find(options)
		if failure = result.Failure; failure == nil {
			t.Fatalf("seed %d: passed %d cases", seed, result.Cases)
		}
		if len(failure.Steps) > 8 || hangs != (failure.Promise == suite.NoHang) {
			t.Errorf("seed %d: want at most 8 steps, and hang = %t; got\n%v", seed, hangs, failure)
		}
		latest, longest = max(latest, result.Cases), max(longest, len(failure.Steps))
	}
	t.Logf("caught by case %d, in at most %d steps\n%v", latest, longest, failure)
}

// oddScheduler takes every liberty that the contract leaves.
type oddScheduler struct{ targets.Scheduler }

func (s oddScheduler) Drain(now int64) ([]int64, error) {
	ids, err := s.Scheduler.Drain(now)
	if err != nil {
		return []int64{42}, errors.New("")
	}
	return append(make([]int64, 0, len(ids)+100), ids...), nil
}

func TestOddSchedulerPasses(t *testing.T) {
	s := schedulerSuite(func() targets.Scheduler { return oddScheduler{targets.NewScheduler()} })
	if f := s.Find(suite.Options{Seed: 1, Cases: 300}).Failure; f != nil {
		t.Errorf("false alarm:\n%v", f)
	}
}

func TestSchedulerSuiteReachesAllItCounts(t *testing.T) {
	mustCoverAll(t, schedulerSuite(targets.NewScheduler))
}

func mustCoverAll[C, S any](t *testing.T, s suite.Suite[C, S]) {
	t.Helper()
	covered := s.Find(suite.Options{Seed: 1, Cases: 500}).Covered
	for _, label := range s.Covers {
		if covered[label] == 0 {
			t.Errorf("no case with %s", label)
		}
	}
}
