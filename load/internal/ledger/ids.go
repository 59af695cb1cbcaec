package ledger

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"slices"
)

const idLen = 15

// IDs makes the business keys of a run, and finds them in any bytes. A key is
// 15 digits: it is a string or a number as the service likes, fits a BIGINT and
// a double, and needs no quoting in JSON, URLs or SQL.
type IDs struct{ prefix []byte }

// NewIDs returns the keys that belong to a name, such as a seed.
func NewIDs(name string) IDs {
	h := fnv.New32a()
	h.Write([]byte(name))
	// Timestamps start with 1 or 20, so no key does.
	return IDs{fmt.Append(nil, 3_000_000+h.Sum32()%7_000_000)}
}

// Load is the key of the load's i-th operation.
func (ids IDs) Load(i int) string { return fmt.Sprintf("%s0%07d", ids.prefix, i) }

// Warmup is the key of the warm-up's i-th operation.
func (ids IDs) Warmup(i int) string { return fmt.Sprintf("%s1%07d", ids.prefix, i) }

// Burst is the key of the harness's own i-th timer.
func (ids IDs) Burst(i int) string { return fmt.Sprintf("%s2%07d", ids.prefix, i) }

// Find returns, once each, what looks like a key in data.
func (ids IDs) Find(data []byte) []string {
	var found []string
	for {
		at := bytes.Index(data, ids.prefix)
		if at < 0 || len(data)-at < idLen {
			slices.Sort(found)
			return slices.Compact(found)
		}
		found = append(found, string(data[at:at+idLen]))
		data = data[at+1:]
	}
}
