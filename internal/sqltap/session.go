package sqltap

import (
	"bufio"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/checkback/checkback/internal/relay"
)

// keptBuffer is the largest buffer that a connection keeps between requests.
const keptBuffer = 1 << 20

// session is one connection. One goroutine reads each side, so that either's
// hang-up is passed on at once, and they take turns with the state: the
// client's goroutine has it until it sends an exchange, the server's until the
// reply is through.
type session struct {
	tap      *Tap
	link     *relay.Link
	requests *bufio.Reader
	caps     capabilities

	turn      chan struct{} // holds a token while no reply is awaited
	exchanges chan exchange
	uploading atomic.Bool // the client is sending a file for LOAD DATA LOCAL

	txn        transaction
	prepared   map[uint64]*prepared
	statements []statement // those of the current exchange
	text       []byte      // scratch for a statement and its parameters

	sending sync.Mutex
	server  *bufio.Writer

	replies *replies // belongs to the server's goroutine
}

func (t *Tap) serve(link *relay.Link) {
	s := &session{
		tap:       t,
		link:      link,
		requests:  bufio.NewReaderSize(link.Client, bufferSize),
		server:    bufio.NewWriterSize(link.Server, bufferSize),
		replies:   newReplies(link.Server, link.Client),
		turn:      make(chan struct{}, 1),
		exchanges: make(chan exchange, 1),
		prepared:  map[uint64]*prepared{},
	}
	readable, err := s.handshake()
	if err != nil {
		return
	}
	if !readable {
		t.opaque.Add(1)
		early, _ := s.requests.Peek(s.requests.Buffered())
		if _, err := link.Server.Write(early); err == nil {
			link.Copy()
		}
		return
	}
	// An error on either side ends the connection, which is how its peers learn of it.
	var replying sync.WaitGroup
	replying.Go(func() {
		_ = s.passReplies()
		link.Close()
	})
	_ = s.passRequests()
	link.Close()
	replying.Wait()
}

// handshake passes the greeting and the client's answer to it.
func (s *session) handshake() (readable bool, err error) {
	greeting, err := readPacket(s.replies.in, nil)
	if err != nil {
		return false, err
	}
	offered := editGreeting(greeting.payload)
	if err := writePacket(s.replies.out, greeting); err != nil {
		return false, err
	}
	if offered == 0 {
		return false, errMalformed
	}
	login, err := readPacket(s.requests, nil)
	if err != nil {
		return false, err
	}
	s.caps, readable = agree(offered, login.payload)
	s.replies.caps = s.caps
	s.exchanges <- exchange{reply: replyLogin}
	return readable, s.send(login)
}

func (s *session) send(p packet) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return writePacket(s.server, p)
}

func (s *session) passRequests() error {
	var buf []byte
	for {
		p, err := readPacket(s.requests, buf)
		if err != nil {
			return err
		}
		switch {
		case s.uploading.Load():
			s.uploading.Store(len(p.payload) > 0)
			err = s.send(p)
		case p.seq != 0 || len(p.payload) == 0: // more of an authentication
			err = s.send(p)
		default:
			err = s.passCommand(p)
		}
		if err != nil {
			return err
		}
		if buf = p.payload; cap(buf) > keptBuffer {
			buf = nil
		}
	}
}

func (s *session) passCommand(p packet) error {
	select {
	case <-s.turn:
	case <-s.link.Done():
		return net.ErrClosed
	}
	x, action := s.interpret(&p)
	if action.Wait != nil {
		if err := s.hold(action.Wait); err != nil {
			return err
		}
	}
	if x.reply == replyNone {
		s.turn <- struct{}{}
	} else {
		s.exchanges <- x
	}
	return s.send(p)
}

// hold waits for release, and fails if the client hangs up first.
func (s *session) hold(release <-chan struct{}) error {
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		var err error
		for err == nil {
			_, err = s.requests.Peek(s.requests.Buffered() + 1)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, bufio.ErrBufferFull) {
			s.link.Close()
		}
	}()
	select {
	case <-release:
	case <-s.link.Done():
	}
	// These fail only on a closed link, where the watcher ends by itself.
	_ = s.link.Client.SetReadDeadline(time.Unix(1, 0))
	<-watched
	return s.link.Client.SetReadDeadline(time.Time{})
}

func (s *session) passReplies() error {
	for {
		if _, err := s.replies.in.Peek(1); err != nil {
			return err
		}
		select {
		case x := <-s.exchanges:
			if err := s.complete(x); err != nil {
				return err
			}
			s.turn <- struct{}{}
		default: // a parting error, or a replication stream
			if err := s.replies.pass(); err != nil {
				return err
			}
		}
	}
}
