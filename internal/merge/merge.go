// Package merge makes one ordinary history of those of a run's shards.
package merge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/checkback/checkback/oracles/history"
)

// Input is the history of one shard.
type Input struct {
	Name string
	// Read passes on its events. It is called twice.
	Read func(each func(*history.Event)) error
}

// Run is shards that are known to belong together.
type Run struct {
	shards []*shard // by index
	rate   float64
	builds map[string]bool
	hit    map[string]bool
	// decided holds the halves for which a decision passed a tap as an answer.
	decided map[half]bool
}

type shard struct {
	Input
	history.Shard
	rate float64
}

type half struct{ topic, id, key string }

// Gather reads the inputs once. It refuses any but different shards of one run.
func Gather(inputs []Input) (*Run, error) {
	if len(inputs) == 0 {
		return nil, errors.New("name the folders of the shards")
	}
	r := &Run{builds: map[string]bool{}, hit: map[string]bool{}, decided: map[half]bool{}}
	for _, input := range inputs {
		s, err := r.read(input)
		if err != nil {
			return nil, err
		}
		for _, other := range r.shards {
			if !sameRun(s.Shard, other.Shard) {
				return nil, fmt.Errorf("%s and %s are shards of different runs: %s, and %s", other.Name, s.Name, other.describe(), s.describe())
			}
			if s.Index == other.Index {
				return nil, fmt.Errorf("%s and %s are both shard %d; name each shard once", other.Name, s.Name, s.Index)
			}
		}
		r.shards = append(r.shards, s)
	}
	slices.SortFunc(r.shards, func(a, b *shard) int { return cmp.Compare(a.Index, b.Index) })
	for _, s := range r.shards {
		r.rate += s.rate
	}
	r.rate = math.Round(r.rate*1e6) / 1e6 // thirds add up to a whole
	return r, nil
}

// sameRun takes a shard that never met the others at its name. It has no events.
func sameRun(a, b history.Shard) bool {
	return a.Run == b.Run && a.Count == b.Count && (a.Meeting == b.Meeting || a.Meeting == "" || b.Meeting == "")
}

func (s *shard) describe() string {
	return fmt.Sprintf("%q in %d shards (meeting %q)", s.Run, s.Count, s.Meeting)
}

func (r *Run) read(input Input) (*shard, error) {
	s, mixed := &shard{Input: input}, false
	err := input.Read(func(e *history.Event) {
		switch {
		case e.Kind == history.Hit:
			r.hit[e.Name] = true
		case e.Kind == history.Answer && e.Decision != history.Unknown && !e.Dropped:
			r.decided[half{e.Topic, e.ID, e.Half}] = true
		case e.Kind == history.Run && e.Header != nil:
			s.rate = max(s.rate, e.Header.Rate)
			if build := e.Header.ServiceSHA256; build != "" {
				r.builds[build] = true
			}
			if part := e.Header.Shard; part != nil {
				mixed = mixed || (s.Count > 0 && (!sameRun(s.Shard, *part) || s.Index != part.Index))
				s.learn(*part)
			}
		}
	})
	switch {
	case err != nil:
		return nil, err
	case mixed:
		return nil, fmt.Errorf("%s holds several shards; name the folder of each", s.Name)
	case s.Index < 0 || s.Index >= s.Count || s.Count > history.MaxShards:
		return nil, fmt.Errorf("%s is not a shard: merge takes the folders of `checkback run --shard`", s.Name)
	}
	return s, nil
}

func (s *shard) learn(part history.Shard) {
	part.Meeting = cmp.Or(part.Meeting, s.Meeting)
	part.MySQLAheadMicros = cmp.Or(part.MySQLAheadMicros, s.MySQLAheadMicros)
	part.SettledMicros = cmp.Or(part.SettledMicros, s.SettledMicros)
	s.Shard = part
}

// Write records the merged history, with all times on MySQL's clock.
func (r *Run) Write(record func(history.Event)) error {
	var outages []history.Event
	var end history.Time
	for _, s := range r.shards {
		source, ahead := fmt.Sprint("shard-", s.Index), history.Time(s.MySQLAheadMicros)
		err := s.Read(func(read *history.Event) {
			e := *read
			e.T, e.Source = e.T+ahead, source
			end = max(end, e.T)
			if e.Kind == history.Fault {
				outages = append(outages, e)
			} else if r.adapt(&e) {
				record(e)
			}
		})
		if err != nil {
			return err
		}
	}
	for _, e := range joinOutages(outages) {
		record(e)
	}
	for _, e := range r.conclusion() {
		e.T = end
		record(e)
	}
	return nil
}

// adapt makes a shard's event the run's, and reports whether it still holds.
func (r *Run) adapt(e *history.Event) bool {
	switch {
	case e.Kind == history.Run:
		if e.Header == nil || e.Header.Shard != nil {
			return false
		}
		header := *e.Header
		header.Rate, e.Header = r.rate, &header
	case e.Kind == history.Settled:
		return false
	case e.Kind == history.Untested:
		return !r.hit[e.Name]
	case e.Kind == history.Doubt && e.Name == history.DecidedElsewhere:
		e.Reason = "a half was decided at no tap of these shards; give the service producer and consumer groups of its own"
		return !r.decided[half{e.Topic, e.ID, e.Half}]
	case e.Kind == history.Doubt && e.Name == history.LeftUndecided:
		e.Reason = "a half was decided after its shard had stopped waiting for it; give the target more patience"
		return r.decided[half{e.Topic, e.ID, e.Half}]
	}
	return true
}

// joinOutages makes an outage last from the first shard's start to the last one's end.
func joinOutages(events []history.Event) (joined []history.Event) {
	slices.SortStableFunc(events, func(a, b history.Event) int { return cmp.Compare(a.T, b.T) })
	on := map[string]int{}
	for _, e := range events {
		before := on[e.Name]
		if on[e.Name]--; e.On {
			on[e.Name] = before + 1
		}
		if before == 0 || on[e.Name] == 0 {
			joined = append(joined, e)
		}
	}
	return joined
}

// conclusion says what only all shards together can.
func (r *Run) conclusion() (events []history.Event) {
	doubt := func(name, reason string) {
		events = append(events, history.Event{Kind: history.Doubt, Name: name, Reason: reason})
	}
	var present []int
	for _, s := range r.shards {
		if present = append(present, s.Index); s.SettledMicros == 0 {
			doubt("", fmt.Sprintf("shard %d did not settle", s.Index))
		}
	}
	if missing := r.shards[0].Missing(present); missing != "" {
		doubt("", missing)
	}
	if len(events) == 0 {
		events = append(events, history.Event{Kind: history.Settled},
			history.Event{Kind: history.Run, Header: &history.Header{Thresholds: r.shards[0].Thresholds}})
	}
	if len(r.builds) > 1 {
		doubt(history.OnlyLoad, fmt.Sprintf("the shards ran different builds of the service: %.12s", slices.Sorted(maps.Keys(r.builds))))
	}
	return events
}
