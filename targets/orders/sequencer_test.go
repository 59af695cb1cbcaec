package orders

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// memoryStore holds one order, and applies whatever it is given.
type memoryStore struct {
	mu                  sync.Mutex
	applied, reconciled []uint64
	failure             error
}

func (m *memoryStore) next(context.Context, string) (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Max(append(slices.Clone(m.applied), 0)) + 1, nil
}

func (m *memoryStore) apply(_ context.Context, c change) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure == nil {
		m.applied = append(m.applied, c.Version)
	}
	return m.failure
}

func (m *memoryStore) reconcile(ctx context.Context, no string, version uint64) error {
	m.reconciled = append(m.reconciled, version)
	return m.apply(ctx, change{No: no, Version: version})
}

func (m *memoryStore) want(t *testing.T, applied, reconciled []uint64) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.applied, applied) || !slices.Equal(m.reconciled, reconciled) {
		t.Errorf("applied %v and reconciled %v, want %v and %v", m.applied, m.reconciled, applied, reconciled)
	}
}

func mustTake(t *testing.T, q *sequencer, versions ...uint64) {
	t.Helper()
	for _, v := range versions {
		if err := q.take(t.Context(), change{No: "A", Version: v}); err != nil {
			t.Errorf("version %d: %v", v, err)
		}
	}
}

func TestAnEarlyChangeIsNotAcknowledgedWhileItWaits(t *testing.T) {
	for _, where := range []string{"the same instance", "another instance"} {
		t.Run(where, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := &memoryStore{}
				q := newSequencer(store, time.Second)
				other := q
				if where == "another instance" {
					other = newSequencer(store, time.Second)
				}
				taken := make(chan struct{})
				go func() {
					mustTake(t, q, 2)
					close(taken)
				}()
				select {
				case <-taken:
					t.Error("version 2 was acknowledged before version 1 came")
				case <-time.After(time.Second / 2):
				}
				mustTake(t, other, 1)
				<-taken
				store.want(t, []uint64{1, 2}, nil)
				if len(q.lines) > 0 {
					t.Error("the order is still in memory")
				}
			})
		})
	}
}

func TestAGapPastItsLimitIsReconciled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, began := &memoryStore{}, time.Now()
		mustTake(t, newSequencer(store, time.Second), 3, 1, 2, 3)
		store.want(t, []uint64{1, 2, 3}, []uint64{1, 2})
		if waited := time.Since(began); waited < time.Second {
			t.Errorf("it waited only %v", waited)
		}
	})
}

func TestAFailedChangeComesAgainAfterARestart(t *testing.T) {
	store := &memoryStore{applied: []uint64{1}, failure: errors.New("down")}
	if err := newSequencer(store, time.Hour).take(t.Context(), change{No: "A", Version: 2}); !errors.Is(err, store.failure) {
		t.Errorf("take gave %v", err)
	}
	store.failure = nil
	mustTake(t, newSequencer(store, time.Hour), 1, 2)
	store.want(t, []uint64{1, 2}, nil)
}
