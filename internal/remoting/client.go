package remoting

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// callTimeout bounds a request, long polls included.
const callTimeout = 15 * time.Second

// Client makes requests of one broker or name server over one connection. It
// is safe for concurrent use, and connects again after a failure.
type Client struct {
	// Credentials, if set before the first request, sign every request.
	Credentials Credentials
	addr        string

	mu     sync.Mutex
	link   *link
	closed bool
}

// NewClient returns a client that connects to addr at its first request.
func NewClient(addr string) *Client { return &Client{addr: addr} }

// Addr is the server's address.
func (c *Client) Addr() string { return c.addr }

// Close fails all pending and later requests.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.link != nil {
		c.link.fail(net.ErrClosed)
	}
}

// Refusal is a response with another code than was hoped for.
type Refusal struct {
	Request, Code int
	Remark        string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("RocketMQ refused request %d with code %d: %s", r.Request, r.Code, r.Remark)
}

// Call sends a request and waits for its response. Any code but Success and
// those allowed is a *Refusal.
func (c *Client) Call(ctx context.Context, request Frame, allowed ...int) (Frame, error) {
	l, err := c.connect(ctx)
	if err != nil {
		return Frame{}, err
	}
	reply := make(chan Frame, 1)
	opaque := l.post(c.Credentials.sign(request), reply)
	timeout := time.NewTimer(callTimeout)
	defer timeout.Stop()
	select {
	case response := <-reply:
		return response, response.refusal(request.Code, allowed)
	case <-l.failed:
		err = l.err
	case <-timeout.C:
		err = context.DeadlineExceeded
	case <-ctx.Done():
		err = ctx.Err()
	}
	l.claim(opaque)
	return Frame{}, fmt.Errorf("request %d to %s: %w", request.Code, c.addr, err)
}

func (f *Frame) refusal(request int, allowed []int) error {
	for _, code := range allowed {
		if f.Code == code {
			return nil
		}
	}
	if f.Code == Success {
		return nil
	}
	return &Refusal{request, f.Code, f.Remark}
}

func (c *Client) connect(ctx context.Context) (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	}
	if c.link != nil {
		select {
		case <-c.link.failed:
		default:
			return c.link, nil
		}
	}
	conn, err := (&net.Dialer{Timeout: 3 * time.Second}).DialContext(ctx, "tcp", c.addr)
	if err != nil {
		return nil, err
	}
	c.link = &link{conn: conn, pending: map[int32]chan<- Frame{}, wake: make(chan struct{}, 1), failed: make(chan struct{})}
	go c.link.read()
	go c.link.write()
	return c.link, nil
}

// link is one connection. Requests made while a write is under way leave together.
type link struct {
	conn   net.Conn
	wake   chan struct{}
	failed chan struct{}
	once   sync.Once
	err    error // set before failed is closed

	mu      sync.Mutex
	opaque  int32
	out     []byte
	pending map[int32]chan<- Frame
}

func (l *link) post(request Frame, reply chan<- Frame) int32 {
	l.mu.Lock()
	l.opaque++
	request.Opaque = l.opaque
	l.pending[request.Opaque] = reply
	l.out = request.Append(l.out)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return request.Opaque
}

func (l *link) claim(opaque int32) chan<- Frame {
	l.mu.Lock()
	defer l.mu.Unlock()
	reply := l.pending[opaque]
	delete(l.pending, opaque)
	return reply
}

func (l *link) write() {
	var batch []byte
	for {
		select {
		case <-l.failed:
			return
		case <-l.wake:
		}
		l.mu.Lock()
		batch, l.out = l.out, batch[:0]
		l.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := l.conn.Write(batch); err != nil {
			l.fail(err)
		}
	}
}

func (l *link) read() {
	r := bufio.NewReaderSize(l.conn, 64<<10)
	for {
		var f Frame
		raw, err := Read(r, nil)
		if err == nil {
			err = f.Decode(raw)
		}
		if err != nil {
			l.fail(err)
			return
		}
		if !f.IsResponse() {
			continue
		}
		if reply := l.claim(f.Opaque); reply != nil {
			reply <- f
		}
	}
}

func (l *link) fail(err error) {
	l.once.Do(func() {
		l.err = err
		close(l.failed)
		l.conn.Close()
	})
}
