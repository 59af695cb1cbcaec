package relay

import (
	"context"
	"io"
	"net"
	"sync/atomic"
)

// Link is a client's connection and the upstream connection made for it.
// Reads and writes on both block while the relay is stalled, whatever their
// deadlines.
type Link struct {
	Client, Server net.Conn

	done   <-chan struct{}
	cancel context.CancelFunc
}

func newLink(open context.Context, g *gate, client, server net.Conn) *Link {
	ctx, cancel := context.WithCancel(open)
	done := ctx.Done()
	l := &Link{Client: &gatedConn{client, g, done}, Server: &gatedConn{server, g, done}, done: done, cancel: cancel}
	context.AfterFunc(ctx, l.Close)
	return l
}

// Close closes both connections. It may be called more than once.
func (l *Link) Close() {
	l.cancel()
	_ = l.Client.Close()
	_ = l.Server.Close()
}

// Done is closed when the link is: by Close, by the relay, or because serve
// returned. A peer's hang-up shows only as a failed read or write.
func (l *Link) Done() <-chan struct{} { return l.done }

// Copy passes bytes both ways, unread, until one side hangs up, and then
// closes the link.
func (l *Link) Copy() {
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		l.Close()
	}
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		pass(l.Client, l.Server)
	}()
	pass(l.Server, l.Client)
	<-finished
}

// gate blocks its callers while it is shut.
type gate struct {
	reopened atomic.Pointer[chan struct{}] // nil while open
}

func (g *gate) set(shut bool) {
	if shut {
		reopened := make(chan struct{})
		g.reopened.CompareAndSwap(nil, &reopened)
	} else if reopened := g.reopened.Swap(nil); reopened != nil {
		close(*reopened)
	}
}

// pass returns nil once the gate is open, or an error once done is closed.
func (g *gate) pass(done <-chan struct{}) error {
	for {
		select {
		case <-done:
			return net.ErrClosed
		default:
		}
		reopened := g.reopened.Load()
		if reopened == nil {
			return nil
		}
		select {
		case <-done:
		case <-*reopened:
		}
	}
}

type gatedConn struct {
	net.Conn
	gate *gate
	done <-chan struct{}
}

// Read meets the gate after reading, since a stall may begin while it waits.
func (c *gatedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if closed := c.gate.pass(c.done); closed != nil {
		return 0, closed
	}
	return n, err
}

func (c *gatedConn) Write(p []byte) (int, error) {
	if err := c.gate.pass(c.done); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
