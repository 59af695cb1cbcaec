package oracles

import (
	"cmp"

	"github.com/checkback/checkback/oracles/history"
)

// lackShards says why shards that are not merged cannot pass. Of the other
// reasons it keeps what went wrong in the run; the rest follow from this one.
func (t *trial) lackShards() {
	clear(t.missing)
	for _, e := range t.others {
		if e.Kind == history.Doubt && e.Reason != "" && e.Name != history.DecidedElsewhere && e.Name != history.LeftUndecided {
			t.lack(e.Reason)
		}
	}
	var present []int
	for _, h := range t.headers {
		if h.Shard != nil {
			present = append(present, h.Shard.Index)
		}
	}
	t.lack(cmp.Or(t.header.Shard.Missing(present), "the shards are not merged") + "; give the folders of all shards to `checkback merge`")
}
