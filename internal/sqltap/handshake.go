package sqltap

import (
	"bytes"
	"encoding/binary"
)

// capabilities are the protocol's CLIENT_ flags.
type capabilities uint32

const (
	capCompress         capabilities = 1 << 5
	capProtocol41       capabilities = 1 << 9
	capSSL              capabilities = 1 << 11
	capDeprecateEOF     capabilities = 1 << 24
	capOptionalMetadata capabilities = 1 << 25
	capZstd             capabilities = 1 << 26
	capQueryAttributes  capabilities = 1 << 27

	// capUnreadable change the wire in ways that the tap does not follow.
	capUnreadable = capCompress | capSSL | capOptionalMetadata | capZstd
)

const greetingVersion = 10

// editGreeting takes capUnreadable out of a greeting, in place, and returns
// what is left. It returns zero for anything else, such as the error of a
// server with too many connections.
func editGreeting(payload []byte) capabilities {
	versionEnd := bytes.IndexByte(payload, 0)
	if versionEnd < 1 || payload[0] != greetingVersion {
		return 0
	}
	f := fields{rest: payload[versionEnd+1:]}
	f.take(4 + 8 + 1) // connection id, start of the scramble, filler
	low := f.take(2)
	f.take(1 + 2) // character set, status
	high := f.take(2)
	if f.short {
		return 0
	}
	le := binary.LittleEndian
	offered := (capabilities(le.Uint16(low)) | capabilities(le.Uint16(high))<<16) &^ capUnreadable
	le.PutUint16(low, uint16(offered))
	le.PutUint16(high, uint16(offered>>16))
	return offered
}

// agree reads the client's answer to the greeting.
func agree(offered capabilities, login []byte) (agreed capabilities, readable bool) {
	f := fields{rest: login}
	asked := capabilities(f.fixed(4))
	agreed = asked & offered
	return agreed, asked&capUnreadable == 0 && agreed&capProtocol41 != 0
}
