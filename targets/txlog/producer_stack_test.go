//go:build stack

package txlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/internal/mqtap"
	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/targets"
)

// soon is ample for a busy machine, and still short of the client's own 30 s
// between heartbeats.
const soon = 20 * time.Second

// channel is a topic of one queue and a producer group, both new.
type channel struct {
	Config
	queue  remoting.Queue
	broker *remoting.Client
}

func newChannel(t testing.TB) *channel {
	nameServer, broker := rocketMQ(t).NameServer(), rocketMQ(t).Broker()
	name := "txlog-" + rand.Text()
	c := &channel{Config{NameServers: []string{nameServer}, Group: name, Topics: []string{name}}, remoting.Queue{Topic: name}, remoting.NewClient(broker)}
	t.Cleanup(c.broker.Close)
	if err := c.broker.CreateTopic(t.Context(), name, 1); err != nil {
		t.Fatal(err)
	}
	routes := remoting.NewClient(nameServer)
	defer routes.Close()
	eventually(t, "the topic has a route", func() bool { return len(must(routes.Route(t.Context(), name))) > 0 })
	return c
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	began := time.Now()
	if !must(pause.Until(t.Context(), 20*time.Millisecond, soon, done)) {
		t.Fatalf("not within %v: %s", soon, what)
	}
	if _, isTest := t.(*testing.T); isTest {
		t.Logf("%v until %s", time.Since(began).Round(time.Millisecond), what)
	}
}

// start leaves its producer running: the client's Shutdown has a data race with
// any answer to a check-back.
func (c *channel) start(listener primitive.TransactionListener) *Producer {
	return must(StartProducer(c.Config, listener))
}

func (c *channel) registered() bool {
	yes, _ := c.broker.HasProducer(context.Background(), c.Group) // no, while the broker is down
	return yes
}

// leaveHalf stores a half that nobody ends, and that is old enough to be checked.
func (c *channel) leaveHalf(ctx context.Context, key string) error {
	return c.broker.Send(ctx, &remoting.Message{
		Topic: c.queue.Topic, Body: make([]byte, 128), Born: time.Now().Add(-10 * time.Second).UnixMilli(),
		Properties: remoting.Properties("").With(remoting.PropTransactional, "true").With(remoting.PropProducerGroup, c.Group).
			With(remoting.PropUniqueKey, rand.Text()).With(KeyProperty, key),
	})
}

// reader follows a channel's topic.
type reader struct {
	*channel
	offset int64
	keys   map[string]bool
	// When the broker stored the first message, and the last with a new key.
	first, newest int64
}

func (c *channel) newReader() *reader { return &reader{channel: c, keys: map[string]bool{}} }

// read returns the keys of all that has been delivered.
func (r *reader) read(ctx context.Context) map[string]bool {
	for end := must(r.broker.MaxOffset(ctx, r.queue)); r.offset < end; {
		msgs, next, err := r.broker.Pull(ctx, r.queue, r.offset, time.Second)
		r.offset = must(next, err)
		for _, m := range msgs {
			if key := m.Properties.Get(KeyProperty); !r.keys[key] {
				r.keys[strings.Clone(key)] = true
				r.first, r.newest = cmp.Or(r.first, m.StoredAt), m.StoredAt
			}
		}
	}
	return r.keys
}

func TestStackAnIdleProducerSettlesHalves(t *testing.T) {
	t.Parallel()
	c, l := newChannel(t), openLog(t, connect(t, newDatabase(t)))
	committed, abandoned := fresh("committed"), fresh("abandoned")
	must(l.Run(t.Context(), committed, nothing))
	for _, key := range []string{abandoned, committed} {
		if err := c.leaveHalf(t.Context(), key); err != nil {
			t.Fatal(err)
		}
	}
	listener := &Listener{Store: l}
	p := c.start(listener)
	if !c.registered() {
		t.Error("the producer is not registered when StartProducer returns")
	}
	seen := c.newReader()
	eventually(t, "one half is delivered and the other fenced", func() bool {
		return seen.read(t.Context())[committed] && must(l.Read(t.Context(), abandoned)) == targets.Fenced
	})

	msg := primitive.NewMessage(c.queue.Topic, []byte("{}"))
	if err := listener.Send(t.Context(), p, msg, insertOrder("A")); err != nil {
		t.Fatal(err)
	}
	eventually(t, "a sent message is delivered", func() bool {
		return seen.read(t.Context())[msg.GetProperty(KeyProperty)]
	})
	if seen.keys[abandoned] {
		t.Error("the fenced half was delivered")
	}
}

// The client does not document that each Start adds a reader of check-backs.
func TestStackEachExtraStartAddsAChecker(t *testing.T) {
	t.Parallel()
	c := newChannel(t)
	c.Checks = 40 // more than the spare readers
	var (
		inside   atomic.Int64
		release  = make(chan struct{})
		panicked atomic.Bool
	)
	defer close(release)
	c.start(checker(func(*primitive.MessageExt) primitive.LocalTransactionState {
		if !panicked.Swap(true) {
			panic("the first check-back meets a bug")
		}
		inside.Add(1)
		<-release
		return primitive.RollbackMessageState
	}))
	for i := range c.Checks {
		if err := c.leaveHalf(t.Context(), fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "all check-backs are in the listener at once", func() bool { return inside.Load() == int64(c.Checks) })
}

func TestStackProducerRegistersAgainAfterACut(t *testing.T) {
	t.Parallel()
	c := newChannel(t)
	tap := must(mqtap.Listen(mqtap.Config{NameServer: c.NameServers[0]}))
	t.Cleanup(tap.Close)
	c.NameServers = []string{tap.Addr()}
	p := c.start(&Listener{})
	time.Sleep(1500 * time.Millisecond) // past the client's own first heartbeat
	tap.Refuse(true)
	eventually(t, "the broker forgets the producer", func() bool { return !c.registered() })
	tap.Refuse(false)
	eventually(t, "the producer is registered again", c.registered)
	if err := p.Close(); err != nil {
		t.Error(err)
	}
	eventually(t, "the closed producer is gone", func() bool { return !c.registered() })
}

func TestStackProducerNeedsItsTopics(t *testing.T) {
	c := newChannel(t)
	c.Topics = append(c.Topics, "no-such-topic")
	if _, err := StartProducer(c.Config, &Listener{}); err == nil || !strings.Contains(err.Error(), "no-such-topic") {
		t.Errorf("got %v, want an error that names the topic", err)
	}
}

func TestStackProducerRegistersAgainAfterABrokerRestart(t *testing.T) {
	c, mq := newChannel(t), rocketMQ(t)
	c.start(&Listener{})
	if err := errors.Join(mq.KillBroker(t.Context()), mq.StartBroker(t.Context())); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the producer is registered again", c.registered)
}
