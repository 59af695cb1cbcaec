package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/checkback/checkback/load/internal/driver"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/load/internal/peers"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
)

// meetLimit is how long a shard waits for the others to be started.
const meetLimit = 5 * time.Minute

// Shard is one of Count processes that share a run. It drives every Count-th
// operation of the run's schedule, from number Index on. A nil Shard is the whole run.
type Shard struct {
	// Run is the name that the shards find one another by.
	Run          string
	Index, Count int
}

func (c *Config) checkShard(use Use) error {
	switch s := c.Shard; {
	case s == nil:
		return nil
	case s.Index < 0 || s.Index >= s.Count || s.Count > history.MaxShards:
		return fmt.Errorf("there is no shard %d/%d: a run has 1 to %d shards, and they count from 0", s.Index, s.Count, history.MaxShards)
	case use != Existing:
		return errors.New("shards share an existing stack; name it with --namesrv")
	}
	for _, m := range c.Target.Messages {
		if m.Kind != scenario.Transactional {
			return fmt.Errorf("%s: shards test only transactional messages, and the one on topic %s is %s", c.Target.Name, m.Topic, m.Kind)
		}
	}
	return nil
}

// nth is the number, in the whole run, of the shard's n-th thing of a sort.
func (s *Shard) nth(n int) int {
	if s == nil {
		return n
	}
	return n*s.Count + s.Index
}

// share is the shard's part of a load. Each operation keeps its number and its time.
func (s *Shard) share(whole driver.Load) driver.Load {
	if s == nil {
		return whole
	}
	part := whole
	part.Start = whole.Start.Add(time.Duration(float64(s.Index) / whole.Rate * float64(time.Second)))
	part.Rate = whole.Rate / float64(s.Count)
	part.Count = (whole.Count - s.Index + s.Count - 1) / s.Count
	part.Begin = func(n int, planned time.Time) driver.Operation { return whole.Begin(s.nth(n), planned) }
	return part
}

// header makes the whole run's header the shard's.
func (s *Shard) header(whole history.Event) history.Event {
	if s != nil {
		whole.Header.Rate /= float64(s.Count)
		whole.Header.Thresholds = nil
	}
	return whole
}

// shardPhases keep the shards in step. The load starts for all at once, so that
// their rates add up and their outages coincide. None counts its patience while
// another still has an outage, and none takes its service away before all have settled.
func (r *Run) shardPhases() []phase {
	limit := func() time.Duration { return meetLimit + 2*r.settleLimit() }
	together := func(name string, steps ...func(context.Context) error) phase {
		return phase{name, func(ctx context.Context) error {
			for _, step := range steps {
				if err := step(ctx); err != nil {
					return err
				}
			}
			return aboutPeers(r.peers.Reach(ctx, name, limit()))
		}}
	}
	return []phase{
		together("start", r.meet, r.start, r.hostGuests), together("warm up", r.warmUp), together("load", r.load), {"settle", r.settle},
		{"serve the others", func(ctx context.Context) error {
			err := r.peers.Finish(ctx, limit())
			if err == nil && r.ledger.ShardSettled() {
				r.part.SettledMicros = time.Now().UnixMicro()
				r.recordPart()
			}
			return aboutPeers(err)
		}},
	}
}

// aboutPeers makes the absence of another shard inconclusive, not a mistake in the input.
func aboutPeers(err error) error {
	if absent, ok := errors.AsType[peers.AbsentError](err); ok {
		return blindError(absent)
	} else if err != nil {
		return fmt.Errorf("keep in step with the other shards, through MySQL: %w", err)
	}
	return nil
}

func (r *Run) recordPart() {
	part := r.part
	r.ledger.Record(history.Event{Kind: history.Run, Header: &history.Header{Format: history.Format, Shard: &part}})
}

// meet waits for the other shards, and agrees with them on the run's ids.
func (r *Run) meet(ctx context.Context) error {
	r.part = history.Shard{Run: r.Shard.Run, Index: r.Shard.Index, Count: r.Shard.Count, Thresholds: r.Scenario.Thresholds}
	r.recordPart()
	setup, err := r.setup()
	if err != nil {
		return err
	}
	db, err := openAdmin(r.stack.MySQL.AdminDSN)
	if err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() { db.Close() })
	conn, err := db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connect to MySQL: %w", err)
	}
	r.cleanups = append(r.cleanups, func() { conn.Close() })
	r.peers = &peers.Group{Locks: peers.MySQL{Conn: conn}, Setup: setup, Index: r.Shard.Index, Count: r.Shard.Count, Waiting: r.waitingFor}
	if r.part.Meeting, err = r.peers.Meet(ctx, meetLimit); err != nil {
		return aboutPeers(err)
	}
	r.ledger.IDs = ledger.NewIDs(r.part.Meeting)
	r.recordPart()
	return nil
}

// setup spells all that the shards must have in common, to give an id the same plan.
func (r *Run) setup() (string, error) {
	sc := *r.Scenario
	sc.Name = "" // it may be a path
	text, err := json.Marshal(struct {
		Run      string
		Count    int
		Seed     uint64
		Scenario scenario.Scenario
		Messages []scenario.Message
		Pool     int
	}{r.Shard.Run, r.Shard.Count, r.Seed, sc, r.Target.Messages, r.Target.Services[0].Pool})
	return string(text), err
}

// hostGuests prepares the taps for the other shards' operations.
func (r *Run) hostGuests(context.Context) error {
	r.part.MySQLAheadMicros = r.database.clock.ahead.Microseconds()
	r.recordPart()
	for i := range r.schedule.Count() {
		if plan := r.schedule.Plan(i); plan != 0 && i%r.Shard.Count != r.Shard.Index {
			r.injector.PlanGuest(r.ledger.IDs.Load(i), plan)
		}
	}
	r.observer.OnCheck(r.injector.Checking)
	return nil
}
