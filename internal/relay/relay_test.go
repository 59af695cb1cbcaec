package relay_test

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/internal/relay"
)

// echo starts a server that sends back what it gets.
func echo(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener
}

func listen(t *testing.T, upstream net.Listener, serve func(*relay.Link)) *relay.Relay {
	t.Helper()
	r, err := relay.Listen(upstream.Addr().String(), serve)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

func dial(t *testing.T, r *relay.Relay) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", r.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	require.NoError(t, err)
}

func receive(conn net.Conn, n int, wait time.Duration) (string, error) {
	_ = conn.SetReadDeadline(time.Now().Add(wait))
	buf := make([]byte, n)
	n, err := io.ReadFull(conn, buf)
	return string(buf[:n]), err
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got, err := receive(conn, len(want), time.Minute)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	got, err := receive(conn, 1, time.Minute)
	require.Empty(t, got)
	require.False(t, errors.Is(err, os.ErrDeadlineExceeded), "the connection stayed open")
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := receive(conn, 1, 50*time.Millisecond)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func working(t *testing.T, r *relay.Relay) net.Conn {
	t.Helper()
	conn := dial(t, r)
	send(t, conn, "hello")
	expect(t, conn, "hello")
	return conn
}

func TestRefuseCutsOldAndNewUntilOff(t *testing.T) {
	r := listen(t, echo(t), (*relay.Link).Copy)
	old := working(t, r)
	r.Refuse(true)
	expectClosed(t, old)
	expectClosed(t, dial(t, r))
	r.Refuse(false)
	kept := working(t, r)
	r.Refuse(false)
	send(t, kept, "still")
	expect(t, kept, "still")
	r.Refuse(true)
	expectClosed(t, kept)
}

func TestStallLosesNothing(t *testing.T) {
	r := listen(t, echo(t), (*relay.Link).Copy)
	old := working(t, r)
	r.Stall(true)
	r.Stall(true)
	late := dial(t, r)
	send(t, old, "one")
	send(t, late, "two")
	expectSilence(t, old)
	expectSilence(t, late)
	r.Stall(false)
	expect(t, old, "one")
	expect(t, late, "two")
}

func TestStallHoldsWhatServeWrites(t *testing.T) {
	links := make(chan *relay.Link)
	r := listen(t, echo(t), func(l *relay.Link) {
		links <- l
		<-l.Done()
	})
	conn := dial(t, r)
	link := <-links
	r.Stall(true)
	go func() { _, _ = io.WriteString(link.Client, "late") }()
	expectSilence(t, conn)
	r.Stall(false)
	expect(t, conn, "late")
}

func TestCloseEndsStalledLinksAndWaits(t *testing.T) {
	returned := false
	r := listen(t, echo(t), func(l *relay.Link) {
		l.Copy()
		returned = true
	})
	conn := working(t, r)
	r.Stall(true)
	send(t, conn, "stuck")
	r.Close()
	require.True(t, returned)
	expectClosed(t, conn)
}

func TestLinkEndsWithServe(t *testing.T) {
	expectClosed(t, dial(t, listen(t, echo(t), func(*relay.Link) {})))
}

func TestClientIsClosedIfUpstreamIsDown(t *testing.T) {
	upstream := echo(t)
	r := listen(t, upstream, func(*relay.Link) { t.Error("served without an upstream") })
	require.NoError(t, upstream.Close())
	expectClosed(t, dial(t, r))
}

func TestUpstreamNeedsAPort(t *testing.T) {
	_, err := relay.Listen("127.0.0.1", nil)
	require.ErrorContains(t, err, "missing port")
}
