package peers

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type server struct {
	mu    sync.Mutex
	locks map[string]int64
}

type connection struct {
	*server
	id int64
}

func (c connection) Take(_ context.Context, name string) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.locks[name] == 0 {
		c.locks[name] = c.id
	}
	return c.locks[name] == c.id, nil
}

func (c connection) Holders(_ context.Context, names []string) (holders []int64, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		holders = append(holders, c.locks[name])
	}
	return holders, nil
}

func (s *server) shard(index int, id int64) *Group {
	return &Group{Locks: connection{s, id}, Setup: "s", Index: index, Count: 2, Waiting: func(string) {}}
}

func (s *server) disconnect(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.locks, func(_ string, holder int64) bool { return holder == id })
}

// meet has two shards meet, the second a little late.
func meet(t *testing.T) (s *server, a, b *Group, meeting string) {
	s = &server{locks: map[string]int64{}}
	a, b = s.shard(0, 10), s.shard(1, 11)
	late := make(chan string)
	time.AfterFunc(time.Second, func() { name, _ := b.Meet(t.Context(), time.Minute); late <- name })
	meeting, err := a.Meet(t.Context(), time.Minute)
	if other := <-late; err != nil || meeting != other {
		t.Fatalf("they met as %q and %q: %v", meeting, other, err)
	}
	return s, a, b, meeting
}

func TestNoTwoMeetingsHaveOneName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, _, first := meet(t)
		s, a, _, second := meet(t) // the same connection numbers, as after a restart of MySQL
		if _, err := s.shard(1, 12).Meet(t.Context(), time.Minute); err == nil || !strings.Contains(err.Error(), "already running") {
			t.Errorf("a second shard 1 got %v", err)
		}
		s.disconnect(11)
		restarted, _ := s.shard(1, 13).Meet(t.Context(), time.Minute)
		if first == second || restarted == second {
			t.Errorf("meetings %s, %s and %s", first, second, restarted)
		}
		if _, absent := errors.AsType[AbsentError](a.Reach(t.Context(), "load", time.Minute)); !absent {
			t.Error("a restarted shard passed for the one that left")
		}
	})
}

func TestAShardStaysUntilTheOthersFinishOrGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, a, b, _ := meet(t)
		if err := a.Reach(t.Context(), "load", time.Second); err == nil || !strings.Contains(err.Error(), "shard 1 did not come") {
			t.Errorf("alone at a stage, it got %v", err)
		}
		began := time.Now()
		time.AfterFunc(time.Minute, func() { _ = b.Finish(t.Context(), time.Hour); s.disconnect(11) })
		if err := a.Finish(t.Context(), time.Hour); err != nil || time.Since(began) < time.Minute {
			t.Errorf("it left after %s: %v", time.Since(began), err)
		}
	})
}
