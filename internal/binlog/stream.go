package binlog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

const (
	heartbeat = time.Second
	// silence is how long a server may send no heartbeat before the connection
	// is taken for dead.
	silence = 15 * time.Second
)

// stream is one connection's worth of events.
//
// It uses go-mysql's connection and parser but not its BinlogSyncer, which on
// closing sends KILL for its last connection id. After a restart of the server,
// that id can be a connection of the service under test.
type stream struct {
	socket net.Conn
	conn   *client.Conn
	parser *replication.BinlogParser
}

// dump asks for the events after from, and waits until the server agrees.
func (s *server) dump(ctx context.Context, from position, scope *scope) (*stream, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, s.config.Net, s.config.Addr)
	if err != nil {
		return nil, err
	}
	st := &stream{socket: socket, parser: newParser(scope)}
	defer context.AfterFunc(ctx, st.interrupt)()
	dialed := func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	st.conn, err = client.ConnectWithDialer(ctx, s.config.Net, s.config.Addr, s.config.User, s.config.Passwd, "", dialed,
		func(c *client.Conn) error {
			c.SetTLSConfig(s.config.TLS)
			c.ReadTimeout = silence
			return nil
		})
	if err == nil {
		err = st.request(from)
	}
	if err != nil {
		st.close()
		return nil, err
	}
	return st, nil
}

func newParser(scope *scope) *replication.BinlogParser {
	parser := replication.NewBinlogParser()
	parser.SetVerifyChecksum(true)
	parser.SetTimestampStringLocation(time.UTC)
	parser.SetRenderJSONAsMySQLText(true)
	parser.SetRowsEventDecodeFunc(func(e *replication.RowsEvent, data []byte) error {
		pos, err := e.DecodeHeader(data)
		if err != nil {
			return err
		}
		if _, followed := scope.follows(e.Table); !followed {
			return nil
		}
		return e.DecodeData(pos, data)
	})
	return parser
}

func (s *stream) request(from position) error {
	// The variables were renamed in 8.0.26. NONE says that checksums are
	// understood, and that the first event is to have none.
	_, err := s.conn.Execute(fmt.Sprintf(`SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d`, heartbeat.Nanoseconds()))
	if err != nil {
		return err
	}
	// A server drops a replica when another comes with the same id.
	replicaID := rand.Uint32() | 1<<31
	command := []byte{4: mysql.COM_BINLOG_DUMP} // after room for the header
	command = binary.LittleEndian.AppendUint32(command, from.offset)
	command = binary.LittleEndian.AppendUint16(command, 0) // flags
	command = binary.LittleEndian.AppendUint32(command, replicaID)
	s.conn.ResetSequence()
	if err := s.conn.WritePacket(append(command, from.file...)); err != nil {
		return err
	}
	// The first event only repeats the position asked for.
	_, err = s.next()
	return err
}

func (s *stream) next() (*replication.BinlogEvent, error) {
	data, err := s.conn.ReadPacket()
	switch {
	case err != nil:
		return nil, err
	case len(data) == 0 || data[0] == mysql.EOF_HEADER:
		return nil, errors.New("the server ended the stream")
	case data[0] == mysql.ERR_HEADER:
		err := s.conn.HandleErrorPacket(data)
		if refusal, ok := errors.AsType[*mysql.MyError](err); ok && refusal.Code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG {
			return nil, finalError{err}
		}
		return nil, err
	}
	event, err := s.parser.Parse(data[1:])
	if bad, ok := errors.AsType[*replication.EventError](err); ok {
		// Its own message holds the event's bytes, which are users' data.
		err = fmt.Errorf("%s: %s", bad.Header.EventType, bad.Err)
	}
	if err != nil {
		return nil, finalError{fmt.Errorf("unreadable event: %w", err)}
	}
	return event, nil
}

// interrupt makes next fail. It may be called from any goroutine.
func (s *stream) interrupt() { _ = s.socket.Close() }

func (s *stream) close() {
	s.interrupt()
	s.parser.Close()
}
