package mqtap

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/checkback/checkback/internal/remoting"
)

// script is a Watcher whose end actions come from a table, by log offset.
type script struct {
	ends   map[int64]Action
	stored chan int64
	blind  chan error
}

func (s script) Sending(_ string, m *remoting.Message) func(int64) bool {
	pass := m.Topic != "unheard"
	return func(offset int64) bool {
		s.stored <- offset
		return pass
	}
}
func (s script) Check(string, *remoting.Message) Action      { return Action{} }
func (s script) End(_ string, e End) Action                  { return s.ends[e.LogOffset] }
func (s script) Pulling(_, _ string) func(*remoting.Message) { return nil }
func (s script) Blind(err error)                             { s.blind <- err }

// peer is one end of a connection.
type peer struct {
	*testing.T
	net.Conn
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p peer) send(f remoting.Frame) { must(p.Write(f.Append(nil))) }

func (p peer) next() (f remoting.Frame) {
	p.Helper()
	if err := errors.Join(p.SetDeadline(time.Now().Add(time.Minute)), f.Decode(must(remoting.Read(p, nil)))); err != nil {
		p.Fatal(err)
	}
	return f
}

func respond(request remoting.Frame, code int, fields remoting.Fields, body []byte) remoting.Frame {
	return remoting.Frame{Code: code, Opaque: request.Opaque, Flag: 1, Fields: fields, Body: body}
}

// connect follows a route through the tap, as a client does, and returns the
// two ends of the connection to the broker.
func connect(t *testing.T, s script) (service, broker peer) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	tap := must(Listen(Config{NameServer: listener.Addr().String(), Watcher: s}))
	t.Cleanup(tap.Close)
	link := func(addr string) (peer, peer) {
		client, server := must(net.Dial("tcp", addr)), must(listener.Accept())
		t.Cleanup(func() { client.Close(); server.Close() })
		return peer{t, client}, peer{t, server}
	}

	client, nameServer := link(tap.Addr())
	client.send(remoting.Frame{Code: remoting.CodeRoute})
	request := nameServer.next()
	nameServer.send(respond(request, 0, nil, fmt.Appendf(nil, `{"brokerAddrs":{0:"%s"}}`, listener.Addr())))
	var routed string
	remoting.RewriteAddrs(client.next().Body, func(addr string, _ bool) string { routed = addr; return addr })
	if routed == listener.Addr().String() {
		t.Fatal("the route leads past the tap")
	}
	return link(routed)
}

func TestEndsAreDroppedDoubledAndOvertaken(t *testing.T) {
	release, dropped := make(chan struct{}), make(chan bool, 1)
	service, broker := connect(t, script{ends: map[int64]Action{
		1: {Drop: true, Done: func(passed bool) { dropped <- !passed }}, 2: {Wait: release}, 3: {Twice: true},
	}})
	for offset := 1; offset <= 4; offset++ {
		service.send(remoting.Frame{Code: remoting.CodeEnd, Fields: remoting.Fields{remoting.Number("commitLogOffset", offset)}})
	}
	for _, want := range []int64{3, 3, 4, 2} {
		if want == 2 {
			close(release)
		}
		if got := broker.next().Fields.Int("commitLogOffset"); got != want {
			t.Fatalf("the broker got the end of %d, want %d", got, want)
		}
	}
	if !<-dropped {
		t.Error("a dropped end was reported as passed")
	}
}

func TestOnlyStoredMessagesAreReportedAndRepliesCanBeLost(t *testing.T) {
	s := script{stored: make(chan int64, 3)}
	service, broker := connect(t, s)
	for i, topic := range []string{"refused", "unheard", "heard"} {
		service.send(remoting.Frame{Code: remoting.CodeSend, Opaque: int32(i), Fields: remoting.Fields{{Key: "topic", Value: topic}}})
		request, code := broker.next(), remoting.Success
		if topic == "refused" {
			code = remoting.SystemError
		}
		broker.send(respond(request, code, remoting.Fields{{Key: "msgId", Value: fmt.Sprintf("%032X", 100+i)}}, nil))
	}
	if first, second := service.next().Opaque, service.next().Opaque; first != 0 || second != 2 {
		t.Errorf("the service heard replies %d and %d, want 0 and 2", first, second)
	}
	if first, second := <-s.stored, <-s.stored; first != 101 || second != 102 {
		t.Errorf("stored at %d and %d, want 101 and 102", first, second)
	}
}

func TestTLSIsReported(t *testing.T) {
	s := script{blind: make(chan error, 1)}
	service, _ := connect(t, s)
	must(service.Write([]byte{0x16, 3, 1, 2, 0, 1, 0, 1}))
	if err := <-s.blind; !errors.Is(err, remoting.ErrMalformed) {
		t.Errorf("got %v", err)
	}
}

// A signature covers a request's fields and body, so they must not change.
func TestRequestsPassByteForByte(t *testing.T) {
	service, broker := connect(t, script{})
	header := `{ "opaque":1, "code":10,"extFields":{"topic":"t","Signature":"a\u003d"},"unknown":[]}`
	wire := append([]byte{0, 0, 0, byte(4 + len(header) + 4), 0, 0, 0, byte(len(header))}, header+"body"...)
	must(service.Write(wire))
	if got := must(remoting.Read(broker, nil)); string(got) != string(wire) {
		t.Errorf("got %q", got)
	}
}
