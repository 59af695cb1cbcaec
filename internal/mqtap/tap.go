// Package mqtap is a proxy between a service and RocketMQ that understands
// the protocol. It rewrites routes so that all traffic keeps passing through
// it, and otherwise changes only what its Watcher asks for.
package mqtap

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/checkback/checkback/internal/relay"
	"github.com/checkback/checkback/internal/remoting"
)

// Watcher sees what passes and decides its fate. Its methods are called
// concurrently and must not block. A broker is named by its real address.
type Watcher interface {
	// Sending sees a message before the broker does. If it returns a function,
	// that is called when the broker says that it stored the message, and
	// decides whether the service hears so.
	Sending(broker string, m *remoting.Message) (stored func(logOffset int64) (pass bool))
	// Check sees a check-back for a copy of a half.
	Check(broker string, m *remoting.Message) Action
	// End sees a producer's decision or its answer to a check-back.
	End(broker string, e End) Action
	// Pulling sees a consumer group ask for messages. If it returns a function,
	// that sees each message on its way to the consumer.
	Pulling(group, topic string) (received func(*remoting.Message))
	// Blind reports traffic that the tap could not read or route.
	Blind(err error)
}

// End is an end request.
type End struct {
	LogOffset int64 // the copy of the half that it is about
	State     int   // remoting.EndCommit, EndRollback or EndUnknown
	Answer    bool  // to a check-back
}

// Action is what happens to a check-back or an end request. The zero Action
// passes it on.
type Action struct {
	Wait  <-chan struct{} // hold it until this is closed; later frames overtake it
	Drop  bool
	Twice bool
	// Done is called once, just before the frame leaves or when it is dropped, so
	// that nothing the frame causes is seen earlier.
	Done func(passed bool)
}

// Config describes a tap.
type Config struct {
	NameServer string
	// Watcher may be nil, to let everything pass.
	Watcher Watcher
	// BeforeRoute, if set, is called before a topic's route is looked up. It may block.
	BeforeRoute func(topic string)
	// Port and BrokerPorts, by a broker's address, are where the tap listens on
	// loopback. Where none is given it picks a free one.
	Port        int
	BrokerPorts map[string]int
}

// Tap is a proxy for one name server and each broker that it names.
type Tap struct {
	config     Config
	nameServer *relay.Relay

	mu      sync.Mutex
	brokers map[string]*relay.Relay
	closed  bool
}

// Listen starts a tap in front of a name server.
func Listen(c Config) (*Tap, error) {
	t := &Tap{config: c, brokers: map[string]*relay.Relay{}}
	var err error
	if t.nameServer, err = relay.ListenOn(c.Port, c.NameServer, t.serveNameServer); err != nil {
		return nil, fmt.Errorf("start the RocketMQ tap: %w", err)
	}
	for broker := range c.BrokerPorts {
		if _, err := t.front(broker); err != nil {
			t.Close()
			return nil, fmt.Errorf("start the RocketMQ tap: %w", err)
		}
	}
	return t, nil
}

func (t *Tap) blind(err error) {
	if t.config.Watcher != nil {
		t.config.Watcher.Blind(err)
	}
}

// Addr is the name server address to give the service.
func (t *Tap) Addr() string { return t.nameServer.Addr() }

// Refuse closes the connections to the brokers, and refuses new ones while on.
func (t *Tap) Refuse(on bool) {
	for _, r := range t.brokerRelays() {
		r.Refuse(on)
	}
}

// Stall lets nothing pass to or from the brokers while on.
func (t *Tap) Stall(on bool) {
	for _, r := range t.brokerRelays() {
		r.Stall(on)
	}
}

// Close ends all connections and stops listening.
func (t *Tap) Close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.nameServer.Close()
	for _, r := range t.brokerRelays() {
		r.Close()
	}
}

func (t *Tap) brokerRelays() []*relay.Relay {
	t.mu.Lock()
	defer t.mu.Unlock()
	relays := make([]*relay.Relay, 0, len(t.brokers))
	for _, r := range t.brokers {
		relays = append(relays, r)
	}
	return relays
}

// front returns the address at which the tap stands in for a broker.
func (t *Tap) front(broker string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return "", net.ErrClosed
	}
	r := t.brokers[broker]
	if r == nil {
		var err error
		if r, err = relay.ListenOn(t.config.BrokerPorts[broker], broker, func(l *relay.Link) { t.serveBroker(broker, l) }); err != nil {
			return "", err
		}
		t.brokers[broker] = r
	}
	return r.Addr(), nil
}

func (t *Tap) serveNameServer(l *relay.Link) {
	toServer, toClient := newOutlet(l.Server), newOutlet(l.Client)
	t.splice(l, toServer, toClient,
		func(raw remoting.Raw, f *remoting.Frame) error {
			if f.Code == remoting.CodeRoute && t.config.BeforeRoute != nil {
				t.config.BeforeRoute(f.Fields.Get("topic"))
			}
			return toServer.put(raw)
		},
		func(raw remoting.Raw, f *remoting.Frame) error {
			if !bytes.Contains(f.Body, []byte("brokerAddrs")) {
				return toClient.put(raw)
			}
			var failed error
			body := remoting.RewriteAddrs(f.Body, func(addr string, _ bool) string {
				front, err := t.front(addr)
				failed = errors.Join(failed, err)
				return front
			})
			if failed != nil {
				t.blind(failed)
				return failed
			}
			return toClient.put(raw.WithBody(body))
		})
}

// splice pumps both directions of a link until either ends.
func (t *Tap) splice(l *relay.Link, toServer, toClient *outlet, up, down handler) {
	direction := func(from net.Conn, to *outlet, handle handler) {
		defer l.Close()
		if err := pump(from, to, handle); errors.Is(err, remoting.ErrMalformed) {
			t.blind(err)
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { direction(l.Client, toServer, up) })
	direction(l.Server, toClient, down)
	wg.Wait()
}
