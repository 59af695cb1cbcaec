package remoting

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func jsonFrame(header, body string) Raw {
	raw := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(body)))
	raw = binary.BigEndian.AppendUint32(raw, uint32(len(header)))
	return append(raw, header+body...)
}

func decode(wire []byte) (f Frame, err error) {
	raw, err := Read(bytes.NewReader(wire), nil)
	if err == nil {
		err = f.Decode(raw)
	}
	return f, err
}

func TestBinaryHeaderRoundTrip(t *testing.T) {
	field := rapid.Custom(func(t *rapid.T) Field {
		return Field{rapid.String().Draw(t, "key"), rapid.String().Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := Frame{
			Code: rapid.IntRange(0, 32767).Draw(t, "code"), Opaque: rapid.Int32().Draw(t, "opaque"),
			Flag: rapid.Int32().Draw(t, "flag"), Remark: rapid.String().Draw(t, "remark"),
			Fields: rapid.SliceOfN(field, 1, 20).Draw(t, "fields"), Body: rapid.SliceOfN(rapid.Byte(), 1, 99).Draw(t, "body"),
		}
		if got, err := decode(want.Append(nil)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestJSONHeader(t *testing.T) {
	f, err := decode(jsonFrame(`{"code":310,"extFields":{"b":"orders","g":"17","i":"KEYS\u0001k1\u0002TRAN_MSG\u0001true\u0002UNIQ_KEY\u0001U"},`+
		`"flag":0,"language":"JAVA","new":[1],"opaque":-7}`, "hello"))
	if err != nil || f.Code != CodeSendV2 || f.Opaque != -7 || f.IsResponse() {
		t.Fatalf("got %+v, %v", f, err)
	}
	sent, err := DecodeSent(&f)
	if err != nil || len(sent) != 1 {
		t.Fatalf("got %+v, %v", sent, err)
	}
	if m := sent[0]; m.Topic != "orders" || !m.IsHalf() || m.HalfKey() != "U@17" || m.Properties.Get(PropKeys) != "k1" || string(m.Body) != "hello" {
		t.Errorf("got %+v", m)
	}
}

func TestBatchHoldsSeveralMessages(t *testing.T) {
	be := binary.BigEndian
	var body []byte
	for _, key := range []string{"a", "b"} {
		properties := Properties("").With(PropKeys, key)
		body = append(be.AppendUint32(body, uint32(16+4+1+2+len(properties))), make([]byte, 12)...)
		body = append(be.AppendUint32(body, 1), key...)
		body = append(be.AppendUint16(body, uint16(len(properties))), properties...)
	}
	sent, err := DecodeSent(&Frame{Fields: Fields{{"topic", "t"}, {"batch", "true"}}, Body: body})
	if err != nil || len(sent) != 2 || sent[1].Topic != "t" || sent[1].Properties.Get(PropKeys) != "b" || string(sent[0].Body) != "a" {
		t.Errorf("got %+v, %v", sent, err)
	}
}

func TestPayloadIsDecompressed(t *testing.T) {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	if _, err := w.Write([]byte("order")); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	m := Message{SysFlag: sysCompressed | 3<<8, Body: packed.Bytes()}
	if got, err := m.Payload(); err != nil || string(got) != "order" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOtherProtocolsAreMalformed(t *testing.T) {
	for name, wire := range map[string][]byte{
		"TLS":           {0x16, 3, 1, 2, 0, 1, 0, 1, 0xfc},
		"HTTP/2":        []byte("PRI * HTTP/2.0\r\n"),
		"empty":         make([]byte, 8),
		"header no map": jsonFrame("[]", ""),
	} {
		if _, err := decode(wire); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRewriteAddrsKeepsTheDialect(t *testing.T) {
	var masters []string
	got := RewriteAddrs([]byte(`{"a":{"brokerAddrs":{0:"h:1",10:"h:2"},"n":"h:1"},"b":{"brokerAddrs":{"0":"[::1]:3"}}}`),
		func(addr string, master bool) string {
			if master {
				masters = append(masters, addr)
			}
			return "tap-" + addr
		})
	const want = `{"a":{"brokerAddrs":{0:"tap-h:1",10:"tap-h:2"},"n":"h:1"},"b":{"brokerAddrs":{"0":"tap-[::1]:3"}}}`
	if string(got) != want || !slices.Equal(masters, []string{"h:1", "[::1]:3"}) {
		t.Errorf("got %s, masters %v", got, masters)
	}
}

// survives checks that any bytes either decode or give an error.
func survives(t rapid.TB, wire []byte) {
	f, err := decode(wire)
	if err != nil {
		return
	}
	if !bytes.Contains(wire, f.Body) {
		t.Fatalf("the body %q is not part of the frame", f.Body)
	}
	stored, _ := DecodeStored(f.Body)
	sent, _ := DecodeSent(&f)
	for _, m := range slices.Concat(stored, sent) {
		if len(m.Body) > len(f.Body) {
			t.Fatalf("a message's body of %d bytes came out of %d", len(m.Body), len(f.Body))
		}
	}
}

func sampleFrames() [][]byte {
	f := Frame{Code: CodeSendBatch, Fields: Fields{{"b", "t"}, {"m", "true"}}, Body: append([]byte{0, 0, 0, 22}, make([]byte, 18)...)}
	return [][]byte{f.Append(nil), jsonFrame(`{"code":39,"extFields":{"a":"b"}}`, "\x00\x00\x00\x08\xda\xa3\x20\xa7")}
}

func TestDamagedFrames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wire := rapid.SampledFrom(sampleFrames()).Draw(t, "frame")
		for range rapid.IntRange(1, 4).Draw(t, "changes") {
			wire[rapid.IntRange(2, len(wire)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "to")
		}
		survives(t, wire)
	})
}

func FuzzFrame(f *testing.F) {
	for _, wire := range sampleFrames() {
		f.Add(wire)
	}
	f.Fuzz(func(t *testing.T, wire []byte) { survives(t, wire) })
}
