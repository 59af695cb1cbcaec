package history

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxShards is the most shards that a run can have.
const MaxShards = 256

// Shard says which part of a run a history is. A shard writes it again as it
// learns more. Such a history has no Settled event, and cannot pass until merged.
type Shard struct {
	Run   string `json:"run"`
	Index int    `json:"index"`
	Count int    `json:"count"`
	// Thresholds are the whole run's. One shard's share cannot be held to them.
	Thresholds []string `json:"thresholds,omitempty"`
	// Meeting is common to the shards that ran together, and to no others.
	Meeting string `json:"meeting,omitempty"`
	// MySQLAheadMicros is how far MySQL's clock was ahead of the history's.
	MySQLAheadMicros int64 `json:"mysql_ahead_us,omitempty"`
	// SettledMicros is set once the shard has settled its own operations, and has
	// then served the others until they ended too.
	SettledMicros int64 `json:"settled_us,omitempty"`
}

// The Names of a shard's Doubts about a half for which its own tap saw no
// decision. They have Topic, ID and Half, and the other shards can lift them.
const (
	DecidedElsewhere = "decided-elsewhere" // the broker was done with it
	LeftUndecided    = "left-undecided"    // the broker was still checking it
)

// Missing names the run's shards that are not among those present, or is empty.
func (s *Shard) Missing(present []int) string {
	var missing []string
	for i := range min(s.Count, MaxShards) {
		if !slices.Contains(present, i) {
			missing = append(missing, strconv.Itoa(i))
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("of the %d shards of run %q, these are missing: %s", s.Count, s.Run, strings.Join(missing, ", "))
}
