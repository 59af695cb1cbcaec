package oracles

import (
	"maps"
	"slices"
)

// entitiesListed is the most entities that a report lists.
const entitiesListed = 1000

// EntityResult is what is wrong with, or unknown about, one entity: the subject
// of ordered messages, or else a business key.
type EntityResult struct {
	Entity  string            `json:"entity"`
	Broken  map[Invariant]int `json:"broken,omitempty"`
	Missing []string          `json:"missing,omitempty"`
}

// entities keeps the results of the entities with the lowest names, so that the
// choice does not depend on the order of events.
type entities struct {
	byName map[string]*EntityResult
	last   string // once some were dropped, the highest name that is kept
}

// of returns an entity's result, which is thrown away if it will not be listed.
func (e *entities) of(name string) *EntityResult {
	if len(e.byName) > 2*entitiesListed {
		kept := e.lowest()
		e.last = kept[len(kept)-1]
		maps.DeleteFunc(e.byName, func(name string, _ *EntityResult) bool { return compareIDs(name, e.last) > 0 })
	}
	result := e.byName[name]
	if result == nil {
		if result = (&EntityResult{Entity: name}); e.last == "" || compareIDs(name, e.last) < 0 {
			put(&e.byName, name, result)
		}
	}
	return result
}

func (e *entities) lowest() []string {
	names := slices.SortedFunc(maps.Keys(e.byName), compareIDs)
	return names[:min(len(names), entitiesListed)]
}

func (t *trial) reportEntities() {
	for _, name := range t.entities.lowest() {
		result := t.entities.byName[name]
		slices.Sort(result.Missing)
		result.Missing = slices.Compact(result.Missing)
		t.report.Entities = append(t.report.Entities, *result)
	}
}
