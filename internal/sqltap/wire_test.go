package sqltap

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

var idPattern = regexp.MustCompile(`\b(id-\w+|9\d{9})\b`)

// findIDs takes words such as id-7, and numbers of ten digits that start with 9.
func findIDs(payload []byte) (ids []string) {
	if len(payload) > 2000 { // the pattern is slow, and long test values have their ids at the ends
		payload = slices.Concat(payload[:1000], []byte(" "), payload[len(payload)-1000:])
	}
	for _, id := range idPattern.FindAll(payload, -1) {
		ids = append(ids, string(id))
	}
	return ids
}

// offline is a session with no sockets, whose server's words are given.
func offline(caps capabilities, server io.Reader, client io.Writer, decide func(Step) Action) *session {
	s := &session{
		tap:      newTap(Config{FindIDs: findIDs, Tables: testTables, Decide: decide}),
		caps:     caps,
		server:   bufio.NewWriter(io.Discard),
		replies:  newReplies(server, client),
		prepared: map[uint64]*prepared{},
	}
	s.replies.caps = caps
	s.txn.status = statusAutocommit
	return s
}

// script writes the wire forms of the protocol's manual.
type script struct {
	caps capabilities
	bytes.Buffer
}

func (s *script) packet(payload []byte) {
	_ = writePacket(bufio.NewWriter(&s.Buffer), packet{seq: 1, payload: payload})
}

func lengthPrefixed(text string) []byte {
	if len(text) < 251 {
		return append([]byte{byte(len(text))}, text...)
	}
	return append(binary.LittleEndian.AppendUint64([]byte{0xfe}, uint64(len(text))), text...)
}

func (s *script) ok(mark byte, flags status) {
	s.packet([]byte{mark, 0xfc, 0, 1, 0, byte(flags), byte(flags >> 8), 0, 0})
}

func (s *script) eof(flags status) {
	if s.caps&capDeprecateEOF != 0 {
		s.ok(markEOF, flags)
	} else {
		s.packet([]byte{markEOF, 9, 0, byte(flags), byte(flags >> 8)})
	}
}

func (s *script) definitions(n int) {
	for range n {
		s.packet(lengthPrefixed("def"))
	}
	if n > 0 && s.caps&capDeprecateEOF == 0 {
		s.eof(0)
	}
}

func (s *script) resultSet(flags status, rows ...string) {
	s.packet([]byte{1})
	s.definitions(1)
	for _, row := range rows {
		s.packet(lengthPrefixed(row))
	}
	s.eof(flags)
}

func (s *script) prepared(parameters, columns int) {
	s.packet([]byte{markOK, 7, 0, 0, 0, byte(columns), 0, byte(parameters), 0, 0, 0, 0})
	s.definitions(parameters)
	s.definitions(columns)
}

func (s *script) query(sql string) []byte {
	payload := []byte{comQuery}
	if s.caps&capQueryAttributes != 0 {
		payload = slices.Concat(payload, []byte{2, 1, 0b01, 1, 0xfd, 0}, lengthPrefixed("null"),
			[]byte{0xfd, 0}, lengthPrefixed("trace"), lengthPrefixed("id-attribute"))
	}
	return append(payload, sql...)
}

type parameter struct {
	kind  byte
	value []byte // nil for NULL
}

func (s *script) execute(parameters []parameter, withTypes bool) []byte {
	payload := []byte{comExecute, 7, 0, 0, 0, 0, 1, 0, 0, 0}
	if s.caps&capQueryAttributes != 0 {
		parameters = append(slices.Clip(parameters), parameter{0xfd, lengthPrefixed("id-attribute")})
		payload[5] = flagCountFollows
		payload = append(payload, byte(len(parameters)))
	}
	if len(parameters) == 0 {
		return payload
	}
	nulls, types := make([]byte, (len(parameters)+7)/8), []byte{1}
	var values []byte
	for i, p := range parameters {
		if p.value == nil {
			nulls[i/8] |= 1 << (i % 8)
		}
		types, values = append(types, p.kind, 0), append(values, p.value...)
		if s.caps&capQueryAttributes != 0 {
			types = append(types, lengthPrefixed("name")...)
		}
	}
	if !withTypes {
		types = []byte{0}
	}
	return slices.Concat(payload, nulls, types, values)
}

// roundTrip takes a request through s, and returns what the server got.
func roundTrip(t *testing.T, s *session, request []byte) []byte {
	t.Helper()
	p := packet{payload: request}
	if x, _ := s.interpret(&p); x.reply != replyNone {
		require.NoError(t, s.complete(x))
	}
	require.NoError(t, s.replies.out.Flush())
	return p.payload
}

func randomParameters(random *rand.Rand) (parameters []parameter, ids []string) {
	for i := range random.IntN(20) {
		p := parameter{kind: 0xfd}
		switch random.IntN(6) {
		case 0:
			// Lengths from 48 to 122 would read as a digit or a letter before the id.
			ids = append(ids, fmt.Sprint("id-", i))
			p.value = lengthPrefixed(ids[len(ids)-1] + strings.Repeat(" ", random.IntN(150)))
		case 1:
			n := 9_000_000_000 + i
			ids = append(ids, strconv.Itoa(n))
			p = parameter{typeLongLong, binary.LittleEndian.AppendUint64(nil, uint64(n))}
		case 2:
			p = parameter{typeDateTime, []byte{4, 0xea, 7, 1, 2}}
		case 3:
			p = parameter{typeFloat, []byte("id-f")}
		case 4:
			p = parameter{typeShort, []byte{0xff, 0xff}}
		}
		parameters = append(parameters, p)
	}
	return parameters, ids
}

// Whatever the capabilities, the parameters, the results and the way that TCP
// cuts them up, the bytes pass unchanged and the commit lists the bound ids.
func TestPropertyTransactionsAreFollowed(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		server := &script{caps: []capabilities{0, capDeprecateEOF, capQueryAttributes, capDeprecateEOF | capQueryAttributes}[seed%4]}
		var source io.Reader = server
		if random.IntN(2) == 0 {
			source = iotest.OneByteReader(server)
		}
		var client bytes.Buffer
		var steps []Step
		s := offline(server.caps, source, &client, func(step Step) Action {
			steps = append(steps, step)
			return Action{}
		})
		ask := func(request []byte) {
			reply := server.String()
			require.Equal(t, request, roundTrip(t, s, slices.Clone(request)), "seed %d", seed)
			require.Equal(t, reply, string(client.Next(client.Len())), "seed %d", seed)
		}

		parameters, ids := randomParameters(random)
		server.prepared(len(parameters), random.IntN(3))
		ask(append([]byte{comPrepare}, "insert into orders values (?)"...))
		server.ok(markOK, 0)
		ask(server.query("SET autocommit=0"))
		for _, withTypes := range []bool{true, false} {
			server.ok(markOK, statusInTransaction)
			ask(server.execute(parameters, withTypes))
		}
		for range random.IntN(3) {
			server.resultSet(statusInTransaction|statusMoreResults, "", strings.Repeat("\xfe", random.IntN(250)), "\xff")
		}
		server.ok(markOK, statusInTransaction)
		ask(server.query("call report()"))
		server.ok(markOK, 0)
		ask(server.query("commit"))

		var want []Step
		if ids != nil {
			write, commit := Step{Txn: 1, IDs: ids, Table: "orders"}, Step{Txn: 1, Commit: true}
			for _, id := range ids {
				commit.Writes = append(commit.Writes, Write{id, "orders"})
			}
			want = []Step{write, write, commit}
		}
		require.Equal(t, want, steps, "seed %d", seed)
	}
}

func TestTypesOfAFailedExecutionReachTheServerLater(t *testing.T) {
	for _, caps := range []capabilities{0, capQueryAttributes} {
		server, fail := &script{caps: caps}, true
		s := offline(caps, server, io.Discard, func(Step) Action { return Action{Fail: fail} })
		parameters := []parameter{{0xfd, lengthPrefixed("id-1")}}
		server.prepared(1, 0)
		roundTrip(t, s, append([]byte{comPrepare}, "insert into orders values (?)"...))
		for range 4 {
			server.ok(markOK, statusAutocommit)
		}
		require.Equal(t, []byte{comResetStatement, 7, 0, 0, 0}, roundTrip(t, s, server.execute(parameters, true)))
		roundTrip(t, s, server.execute(parameters, false))
		fail = false
		require.Equal(t, server.execute(parameters, true), roundTrip(t, s, server.execute(parameters, false)))
		require.Equal(t, server.execute(parameters, false), roundTrip(t, s, server.execute(parameters, false)))
	}
}

func TestPayloadsAroundTheChunkSize(t *testing.T) {
	for size, chunks := range map[int]byte{0: 1, maxChunk - 1: 1, maxChunk: 2, maxChunk + 1: 2} {
		var wire script
		payload := bytes.Repeat([]byte{markEOF}, size)
		wire.packet(payload)
		sent := wire.Bytes()
		p, err := readPacket(bufio.NewReader(&wire), nil)
		require.NoError(t, err)
		require.True(t, bytes.Equal(payload, p.payload))
		require.Equal(t, 1+chunks, p.nextSeq())
		require.Zero(t, wire.Len())

		var client bytes.Buffer
		r := newReplies(bytes.NewReader(sent), &client)
		require.NoError(t, r.pass())
		require.NoError(t, r.out.Flush())
		require.True(t, bytes.Equal(sent, client.Bytes()))
		require.Equal(t, size == maxChunk-1, r.isEnd())
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	var server script
	server.resultSet(0, slices.Repeat([]string{"a row"}, 5000)...)
	source := bytes.NewReader(nil)
	s := offline(0, source, io.Discard, nil)
	require.Zero(t, testing.AllocsPerRun(10, func() {
		source.Reset(server.Bytes())
		if err := s.passResults(); err != nil {
			t.Fatal(err)
		}
	}))
}

// FuzzWire checks that no bytes from either side crash the tap, and that
// without a fault the client gets nothing but the server's bytes.
func FuzzWire(f *testing.F) {
	for mode := range byte(8) {
		caps := capabilities(mode&1)*capDeprecateEOF | capabilities(mode>>1&1)*capQueryAttributes
		client, server := &script{caps: caps}, &script{caps: caps}
		client.packet(append([]byte{comPrepare}, "update a join orders o set o.n=? where id=?"...))
		server.prepared(2, 1)
		client.packet([]byte{comLongData, 7, 0, 0, 0, 0, 0, 'i', 'd', '-', '1'})
		client.packet(client.execute([]parameter{{0xfc, []byte{}}, {typeLong, []byte{1, 2, 3, 4}}}, true))
		server.ok(markOK, statusInTransaction)
		client.packet(client.query("savepoint a; delete o.* from `orders` o where a='id-2'; rollback to a; /*!1 set autocommit=1 */"))
		server.resultSet(statusInTransaction|statusMoreResults, "row")
		server.packet([]byte(statementFailure))
		server.ok(markOK, 0)
		f.Add(mode, client.Bytes(), server.Bytes())
	}
	f.Fuzz(func(t *testing.T, mode byte, requests, answers []byte) {
		agree(editGreeting(slices.Clone(answers)), requests)
		caps := capabilities(mode&1)*capDeprecateEOF | capabilities(mode>>1&1)*capQueryAttributes
		fail := mode&4 != 0
		var client bytes.Buffer
		source := bytes.NewReader(answers)
		s := offline(caps, source, &client, func(step Step) Action {
			require.NotZero(t, step.Txn)
			require.True(t, step.Commit || len(step.IDs) > 0 && len(step.Writes) == 0)
			return Action{Fail: fail}
		})
		unread := func() []byte { return answers[len(answers)-source.Len()-s.replies.in.Buffered():] }
		for in := bufio.NewReader(bytes.NewReader(requests)); ; {
			p, err := readPacket(in, nil)
			if err != nil {
				return
			}
			if x, _ := s.interpret(&p); x.reply != replyNone {
				before := unread()
				err = s.complete(x)
				require.NoError(t, s.replies.out.Flush())
				require.True(t, fail || bytes.HasPrefix(before, client.Next(client.Len())))
			}
			if err != nil {
				return
			}
		}
	})
}

func BenchmarkTransaction(b *testing.B) {
	server := &script{caps: capDeprecateEOF}
	requests := [][]byte{server.query("START TRANSACTION"), server.query("INSERT INTO orders VALUES ('id-1', 5)"), server.query("COMMIT")}
	server.ok(markOK, statusInTransaction)
	server.ok(markOK, statusInTransaction)
	server.ok(markOK, statusAutocommit)
	source := bytes.NewReader(nil)
	s := offline(server.caps, source, io.Discard, nil)
	ids := []string{"id-1"}
	s.tap.config.FindIDs = func(payload []byte) []string {
		if bytes.Contains(payload, []byte("id-1")) {
			return ids
		}
		return nil
	}
	b.ReportAllocs()
	for b.Loop() {
		source.Reset(server.Bytes())
		for _, request := range requests {
			x, _ := s.interpret(&packet{payload: request})
			if err := s.complete(x); err != nil {
				b.Fatal(err)
			}
		}
	}
}
