package listener

import (
	"fmt"

	"github.com/checkback/checkback/props/internal/suite"
)

// The promises, for the tests outside the package.
const (
	RollbackIsFinal = rollbackIsFinal
	CommitIsTrue    = commitIsTrue
	DecidesAtLast   = decidesAtLast
)

// Finding is what Run would report.
type Finding struct {
	Promise, Story string // empty for a pass
	Steps          int
	Covered        map[string]int
}

// Find is Run for tests that expect a failure.
func Find(config Config, options suite.Options) (Finding, error) {
	b, err := newBench(config)
	if err != nil {
		return Finding{}, err
	}
	defer b.close()
	result := b.suite().Find(options)
	if f := result.Failure; f != nil {
		return Finding{f.Promise, fmt.Sprintf("%vFound in case %d.", f, result.Cases), len(f.Steps), result.Covered}, nil
	}
	return Finding{Covered: result.Covered}, nil
}

// Covers lists what cases can cover.
var Covers = covers
