package orders

import (
	"errors"
	"slices"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

var errHandedOver = errors.New("left the group to hand queues over")

// share is an orderly consumer's part of the queues.
//
// The client drops a queue without unlocking it, so the next owner would wait a
// minute. Only Shutdown unlocks, and only what has not been dropped. So a share
// keeps its queues, and says when the consumer should shut down and join anew.
// The connection must stay open meanwhile, or the others would see it leave,
// take all, and have to hand over in their turn.
//
// Shutdown waits for no handler. The next owner may thus repeat a change that
// is still being applied; it then waits on the inbox's key, and order holds.
type share struct {
	mu      sync.Mutex
	queues  map[string][]*primitive.MessageQueue // by topic
	surplus bool
}

// allocate is a consumer.AllocateStrategy.
func (s *share) allocate(group, self string, all []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
	if len(all) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues == nil {
		s.queues = map[string][]*primitive.MessageQueue{}
	}
	topic, fair := all[0].Topic, consumer.AllocateByAveragely(group, self, all, members)
	for _, held := range s.queues[topic] {
		if !slices.ContainsFunc(fair, func(q *primitive.MessageQueue) bool { return *q == *held }) {
			s.surplus = true
			return s.queues[topic]
		}
	}
	s.queues[topic] = fair
	return fair
}

// shrunk reports whether one of the queues has been given to another member.
func (s *share) shrunk() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.surplus
}
