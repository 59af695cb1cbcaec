package ledger

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/oracles/history"
)

// A service that makes its own ids uses one before its reply tells of it, and a
// request that fails never tells. So an operation begins when its id is first
// seen, and the request is matched with it afterwards.

// request is one whose id is not known.
type request struct {
	invoke history.Event // with the harness's own key
	reply  history.Event
}

// longestID bounds what is taken for an id.
const longestID = 128

// separates reports whether r ends an id in a statement.
func separates(r rune) bool { return r <= ' ' || strings.ContainsRune("'\"`,;=()[]{}\\/", r) }

// adopt returns the operation with an id that the service has made, and begins it if it is new.
func (l *Ledger) adopt(id string) *operation {
	if op := l.find(id); op != nil || !l.Captured {
		return op
	}
	if id == "" || len(id) > longestID || strings.ContainsFunc(id, separates) {
		return nil
	}
	// It began no sooner than the oldest request that is still under way.
	began := time.Now()
	for _, r := range l.requests {
		if planned := time.UnixMicro(int64(r.invoke.T)); planned.Before(began) {
			began = planned
		}
	}
	op := l.add(strings.Clone(id), began)
	op.unclaimed = history.At(time.Now())
	return op
}

// Planned notes the plan of an operation whose id the service made.
func (l *Ledger) Planned(id, plan string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ops[id].plan = plan
}

// Named notes the id that the service gave to a request, and returns it as the
// history spells it. key is what the request was invoked with.
func (l *Ledger) Named(key, id string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var op *operation
	if !strings.ContainsFunc(id, separates) {
		op = l.adopt(id)
	}
	if op == nil {
		return key, fmt.Errorf("what was captured is no id: that has up to %d characters, and no spaces, quotes, commas, slashes or brackets", longestID)
	}
	l.claim(op, l.requests[key])
	delete(l.requests, key)
	return op.id, nil
}

func (l *Ledger) claim(op *operation, r request) {
	op.unclaimed = 0
	r.invoke.ID, r.invoke.Plan = op.id, op.plan
	l.record(r.invoke)
	if r.reply.Kind != 0 {
		r.reply.ID = op.id
		l.record(r.reply)
	}
}

// matchFailures gives each request that failed an id that appeared while it was
// under way, and that no reply has claimed. If there is none, it keeps its key.
func (l *Ledger) matchFailures() {
	unclaimed := slices.DeleteFunc(slices.Clone(l.order), func(op *operation) bool { return op.unclaimed == 0 })
	for _, r := range l.failures {
		i, _ := slices.BinarySearchFunc(unclaimed, r.invoke.T, func(op *operation, t history.Time) int { return int(op.unclaimed - t) })
		if i < len(unclaimed) && unclaimed[i].unclaimed <= r.reply.T {
			op := unclaimed[i]
			unclaimed = slices.Delete(unclaimed, i, i+1)
			l.claim(op, r)
		} else {
			l.claim(l.add(r.invoke.ID, time.Now()), r)
		}
	}
	l.failures = nil
}

// FindIDs returns the ids in a statement or its parameters.
func (l *Ledger) FindIDs(data []byte) []string {
	if !l.Captured {
		return l.IDs.Find(data)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.known(data)
}

// known returns the operations' ids that stand in data as words of their own.
func (l *Ledger) known(data []byte) (ids []string) {
	for word := range bytes.FieldsFuncSeq(data, separates) {
		if op := l.ops[string(word)]; op != nil {
			ids = append(ids, op.id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
