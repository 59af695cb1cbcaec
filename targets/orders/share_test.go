package orders

import (
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

func TestAShareKeepsItsQueuesUntilTheyCanBeUnlocked(t *testing.T) {
	var s share
	for _, c := range []struct {
		members []string
		queues  int
		shrunk  bool
	}{
		{[]string{"a", "b"}, 2, false},
		{[]string{"a"}, 4, false},
		{[]string{"a", "b"}, 4, true},
	} {
		var all []*primitive.MessageQueue
		for id := range 4 {
			all = append(all, &primitive.MessageQueue{Topic: "t", QueueId: id})
		}
		if got := s.allocate("g", "a", all, c.members); len(got) != c.queues || s.shrunk() != c.shrunk {
			t.Errorf("among %v: %d queues, shrunk %v; want %d, %v", c.members, len(got), s.shrunk(), c.queues, c.shrunk)
		}
	}
}
