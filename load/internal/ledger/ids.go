package ledger

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
)

const (
	prefixLen = 8
	idLen     = 16
)

// IDs makes the business keys of a run, and finds them in any bytes. A key is
// 16 letters and digits, so that it fits the columns that services have, and
// needs no quoting in JSON, URLs or SQL.
type IDs struct{ prefix []byte }

// NewIDs returns the keys of a seed.
func NewIDs(seed uint64) IDs {
	h := fnv.New32a()
	h.Write(strconv.AppendUint(nil, seed, 10))
	return IDs{fmt.Appendf(nil, "cb%06x", h.Sum32()&0xffffff)}
}

// Load is the key of the load's i-th operation.
func (ids IDs) Load(i int) string { return fmt.Sprintf("%s%08d", ids.prefix, i) }

// Warmup is the key of the warm-up's i-th operation.
func (ids IDs) Warmup(i int) string { return fmt.Sprintf("%sw%07d", ids.prefix, i) }

// Burst is the key of the harness's own i-th timer.
func (ids IDs) Burst(i int) string { return fmt.Sprintf("%st%07d", ids.prefix, i) }

// Find returns the distinct keys in data.
func (ids IDs) Find(data []byte) []string {
	var found []string
	for {
		at := bytes.Index(data, ids.prefix)
		if at < 0 || len(data)-at < idLen {
			slices.Sort(found)
			return slices.Compact(found)
		}
		found = append(found, string(data[at:at+idLen]))
		data = data[at+prefixLen:]
	}
}
