package props

import (
	"testing"
	"time"

	"github.com/checkback/checkback/props/internal/suite"
	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
)

func TestScheduler(t *testing.T) {
	Scheduler(t, targets.NewScheduler)
}

func TestFlawedSchedulers(t *testing.T) {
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
