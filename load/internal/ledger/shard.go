package ledger

import (
	"strings"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/oracles/history"
)

// A shard records the ground truth of its own operations alone, so that none is
// recorded twice. Another shard's operation is a guest: of that, it records the
// check-backs and answers that pass its tap, which no other shard can see.

type shardState struct {
	settled   bool // its own operations are closed to further events
	guestSent bool
}

// runID finds the id of any shard's operation in m, and which declared message m is.
func (l *Ledger) runID(topic string, m *remoting.Message) (id string, spec int) {
	for i := range l.Messages {
		if ids := l.IDs.Find([]byte(l.Messages[i].Identify(topic, m))); len(ids) > 0 {
			return ids[0], i
		}
	}
	return "", 0
}

// HalfID returns the id of any shard's operation that m is a half of, or "".
func (l *Ledger) HalfID(m *remoting.Message) string {
	id, _ := l.runID(realTopic(m), m)
	return id
}

// RetryID returns the id of any shard's operation that m is a consumer's retry of, or "".
func (l *Ledger) RetryID(m *remoting.Message) string {
	id, _ := l.runID(m.Properties.Get(remoting.PropRetryTopic), m)
	return id
}

// guest returns a half of another shard's operation, or nil if m is not the
// run's. It counts as decided, because this shard does not wait for it.
func (l *Ledger) guest(broker string, m *remoting.Message) *Half {
	id, spec := l.runID(realTopic(m), m)
	if id == "" {
		return nil
	}
	h := &Half{message: &message{op: &operation{id: id}, spec: spec}, key: strings.Clone(m.HalfKey()), decided: true}
	l.copies[Copy{broker, m.LogOffset}] = h
	return h
}

// doubtGuestSend is for a message that is not this shard's. If it is another's,
// that one cannot know to wait for it.
func (l *Ledger) doubtGuestSend(m *remoting.Message) {
	if !l.Sharded || l.shard.guestSent {
		return
	}
	if id, _ := l.runID(m.Topic, m); id != "" {
		l.shard.guestSent = true
		l.record(history.Event{Kind: history.Doubt, Reason: "a message was sent by another shard's service than the one that got the request; such a service cannot be tested in shards"})
	}
}

// settleShard says what the broker had done with each half for which the tap saw
// no decision, for the merge to hold against what the other taps saw.
func (l *Ledger) settleShard(survey Open) {
	for _, h := range l.halves {
		if !h.stored || h.decided {
			continue
		}
		e := history.Event{Kind: history.Doubt, Half: h.key, Name: history.LeftUndecided, Reason: "another shard may have decided a half that this one saw undecided"}
		if h.queueOffset >= 0 && h.queueOffset < survey.scanned[h.broker] {
			e.Name, e.Reason = history.DecidedElsewhere, "a half was decided, but not at this shard's tap"
		}
		l.recordOn(h.message, e)
	}
	l.shard.settled = true
}

// ShardSettled reports whether Settle has succeeded for a shard.
func (l *Ledger) ShardSettled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.shard.settled
}
