// Package relay is the TCP proxy under the taps. It pairs each client
// connection with one upstream connection, and can refuse or stall them all.
package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	dialTimeout = 5 * time.Second
	// acceptPause is the wait after a failed accept, as when descriptors run out.
	acceptPause = 10 * time.Millisecond
)

// Relay listens on a loopback port. Its methods may be called concurrently.
type Relay struct {
	upstream string
	serve    func(*Link)
	listener net.Listener
	gate     gate
	running  sync.WaitGroup

	mu sync.Mutex
	// open is the parent of every link. It is cancelled while the relay refuses.
	open   context.Context
	cut    context.CancelFunc
	closed bool
}

// Listen starts a relay to upstream, a host:port. Each client connection gets
// its own upstream connection, or is closed if that cannot be made. Then serve
// runs on a goroutine of its own, and the link is closed when it returns.
func Listen(upstream string, serve func(*Link)) (*Relay, error) { return ListenOn(0, upstream, serve) }

// ListenOn is Listen on a given port. 0 picks a free one.
func ListenOn(port int, upstream string, serve func(*Link)) (*Relay, error) {
	if _, _, err := net.SplitHostPort(upstream); err != nil {
		return nil, fmt.Errorf("relay to %q: %w", upstream, err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("relay to %s: %w", upstream, err)
	}
	r := &Relay{upstream: upstream, serve: serve, listener: listener}
	r.open, r.cut = context.WithCancel(context.Background())
	r.running.Go(r.accept)
	return r, nil
}

// Addr is the host:port that clients connect to.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Refuse closes every link, and until it is turned off closes new connections
// at once. Nothing more passes on the old links after it returns.
func (r *Relay) Refuse(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case on:
		r.cut()
	case !r.closed && r.open.Err() != nil:
		r.open, r.cut = context.WithCancel(context.Background())
	}
}

// Stall keeps connections open but lets nothing pass, not even a hang-up,
// until it is turned off. No byte is lost. New clients are accepted, and wait.
func (r *Relay) Stall(on bool) { r.gate.set(on) }

// Close ends every link and waits until each serve has returned.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	r.cut()
	r.mu.Unlock()
	_ = r.listener.Close()
	r.running.Wait()
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		r.mu.Lock()
		open := r.open
		r.mu.Unlock()
		r.running.Go(func() { r.connect(open, client) })
	}
}

func (r *Relay) connect(open context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	if r.gate.pass(open.Done()) != nil {
		return
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	server, err := dialer.DialContext(open, "tcp", r.upstream)
	if err != nil {
		return
	}
	link := newLink(open, &r.gate, client, server)
	defer link.Close()
	r.serve(link)
}
