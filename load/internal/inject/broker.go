package inject

import (
	"slices"
	"strings"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/internal/mqtap"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/ledger"
	"github.com/checkback/checkback/oracles/history"
)

// Sending is part of mqtap.Watcher.
func (in *Injector) Sending(broker string, m *remoting.Message) func(int64) bool {
	id, stored := in.Ledger.Sending(broker, m)
	if stored == nil {
		return nil
	}
	if in.Deal != nil {
		in.deal(id)
	}
	isHalf := m.IsHalf()
	return func(logOffset int64) bool {
		stored(logOffset)
		in.mu.Lock()
		defer in.mu.Unlock()
		s := in.subjects[id]
		if s == nil || !isHalf {
			return true
		}
		s.halves++
		s.starting = !in.once(s, faults.DropHalfReply)
		return s.starting
	}
}

// Check is part of mqtap.Watcher.
func (in *Injector) Check(broker string, m *remoting.Message) (action mqtap.Action) {
	half := in.Ledger.Checked(broker, m)
	if half == nil {
		return action
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.subjects[half.ID()]
	if s == nil {
		s = &subject{id: half.ID()}
		in.subjects[s.id] = s
	}
	if in.Ledger.Sharded {
		s.skipTo(m.Checks())
	}
	in.release(s.untilCheck, true)
	s.untilCheck = nil
	in.lastChecking = time.Now()
	if action.Drop = in.once(s, faults.DropCheck); !action.Drop && s.plan.Has(faults.FailCheckQuery) && s.checks == 0 {
		action.Wait = in.holdForLull()
	}
	at, n := ledger.Copy{Broker: broker, Offset: m.LogOffset}, m.Checks()
	action.Done = func(passed bool) {
		in.Ledger.RecordOn(half, history.Event{Kind: history.Check, N: n, Dropped: !passed})
		if passed {
			in.asked(s, at, n)
		}
	}
	return action
}

// asked notes that a check-back is reaching the service.
func (in *Injector) asked(s *subject, at ledger.Copy, n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.checks[at] = n
	s.checks++
	s.checking = true
	if len(s.untilChance) > 0 {
		in.releaseAfter(chanceToAnswer, slices.Clone(s.untilChance), true)
	}
}

// Pulling is part of mqtap.Watcher.
func (in *Injector) Pulling(group, topic string) func(*remoting.Message) {
	if in.Ledger.Sharded && strings.HasPrefix(topic, remoting.RetryPrefix) {
		return in.retrying
	}
	return in.Ledger.Pulling(group, topic)
}

// End is part of mqtap.Watcher.
func (in *Injector) End(broker string, e mqtap.End) mqtap.Action {
	arrived := time.Now()
	at := ledger.Copy{Broker: broker, Offset: e.LogOffset}
	half := in.Ledger.HalfAt(at)
	if half == nil {
		return mqtap.Action{}
	}
	event := history.Event{Kind: history.End, Decision: decision(e.State)}

	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.subjects[half.ID()]
	if s != nil && !e.Answer {
		s.starting = false
	}
	var action mqtap.Action
	switch {
	case e.Answer && s != nil:
		event.Kind, event.N = history.Answer, in.checks[at]
		delete(in.checks, at)
		action = in.answer(s)
		in.release(s.untilChance, true)
		s.untilChance = nil
	case in.always(s, faults.DropEnd):
		action.Drop = true
	default:
		if in.once(s, faults.DelayEnd) {
			action.Wait = in.holdForChance(s, faults.DelayEnd)
		}
		action.Twice = in.always(s, faults.DuplicateEnd)
	}

	held, twice := action.Wait != nil, action.Twice
	action.Done = func(passed bool) {
		event.T, event.Dropped = history.At(arrived), !passed
		if held {
			event.Delay = time.Since(arrived).Truncate(time.Microsecond)
			event.T = event.T.Add(event.Delay)
		}
		in.Ledger.RecordOn(half, event)
		if passed && twice {
			event.Copy = true
			in.Ledger.RecordOn(half, event)
		}
		if passed && s != nil && event.Decision != history.Unknown {
			in.decided(s, half)
		}
	}
	return action
}

// decided notes that the broker has a decision. Once it has one for every half,
// no check-back is left to hold anything for.
func (in *Injector) decided(s *subject, half *ledger.Half) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !slices.Contains(s.decided, half) {
		s.decided = append(s.decided, half)
	}
	if len(s.decided) >= s.halves && len(s.untilChance) > 0 {
		in.releaseAfter(chanceToAnswer, slices.Clone(s.untilChance), true)
	}
}

func (in *Injector) answer(s *subject) (action mqtap.Action) {
	s.checking, in.lastChecking = false, time.Now()
	if s.due(faults.FailCheckQuery) && !s.queried {
		in.unfit[faults.FailCheckQuery] = "the service answers check-backs with no query that carries the id"
	}
	if in.once(s, faults.DropAnswer) {
		return mqtap.Action{Drop: true}
	}
	if in.once(s, faults.DelayAnswer) {
		h := in.hold(faults.DelayAnswer, in.LongestHold, false)
		s.untilCheck = append(s.untilCheck, h)
		action.Wait = h.released
	}
	action.Twice = in.always(s, faults.DuplicateAnswer)
	return action
}

func decision(state int) history.Decision {
	switch state {
	case remoting.EndCommit:
		return history.Commit
	case remoting.EndRollback:
		return history.Rollback
	default:
		return history.Unknown
	}
}
