package sqltap

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func greeting(caps capabilities) []byte {
	return slices.Concat([]byte("\x0a8.4.2\x00"), make([]byte, 13),
		[]byte{byte(caps), byte(caps >> 8), 0xff, 2, 0, byte(caps >> 16), byte(caps >> 24)}, make([]byte, 24))
}

func TestForcedTLSIsPassedOnAndCounted(t *testing.T) {
	upstream, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = upstream.Close() }()
	tap, err := Listen(Config{Upstream: upstream.Addr().String()})
	require.NoError(t, err)
	defer tap.Close()
	client, err := net.Dial("tcp", tap.Addr())
	require.NoError(t, err)
	server, err := upstream.Accept()
	require.NoError(t, err)

	const readable = capProtocol41 | capDeprecateEOF | capQueryAttributes
	require.NoError(t, writePacket(bufio.NewWriter(server), packet{payload: greeting(readable | capSSL | capCompress | capZstd)}))
	got, err := readPacket(bufio.NewReader(client), nil)
	require.NoError(t, err)
	require.Equal(t, greeting(readable), got.payload)

	var request script
	request.packet(binary.LittleEndian.AppendUint32(nil, uint32(capProtocol41|capSSL)))
	request.WriteString("\x16\x03\x01 not a MySQL packet")
	_, err = client.Write(request.Bytes())
	require.NoError(t, err)
	passed := make([]byte, request.Len())
	_, err = io.ReadFull(server, passed)
	require.NoError(t, err)
	require.Equal(t, request.Bytes(), passed)
	require.Equal(t, 1, tap.Opaque())

	_, err = io.WriteString(server, "nor is this")
	require.NoError(t, err)
	require.NoError(t, server.Close())
	reply, err := io.ReadAll(client)
	require.NoError(t, err)
	require.Equal(t, "nor is this", string(reply))
	require.NoError(t, client.Close())
}
