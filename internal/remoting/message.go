package remoting

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	magicV1 = 0xDAA320A7
	magicV2 = 0xDAA320AB // the topic's length takes two bytes

	sysCompressed  = 1
	sysPrepared    = 4
	sysBornIPv6    = 16
	sysStoreIPv6   = 32
	compressionLZ4 = 1
	compressionZst = 2

	// maxBody bounds a body once decompressed.
	maxBody = 64 << 20
)

// Properties are a message's properties in their wire form.
type Properties string

// With returns p with one more property.
func (p Properties) With(key, value string) Properties {
	return p + Properties(key+"\x01"+value+"\x02")
}

// Get returns the value of key, or "".
func (p Properties) Get(key string) string {
	for name, value := range p.All() {
		if name == key {
			return value
		}
	}
	return ""
}

// All yields every property.
func (p Properties) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for pair := range strings.SplitSeq(string(p), "\x02") {
			if key, value, ok := strings.Cut(pair, "\x01"); ok && !yield(key, value) {
				return
			}
		}
	}
}

// Message is a message as it is sent or stored.
type Message struct {
	Topic      string
	Queue      int
	SysFlag    int
	Born       int64 // the producer's clock, in milliseconds
	Properties Properties
	Body       []byte // possibly compressed; see Payload

	// Set once stored.
	QueueOffset int64
	LogOffset   int64 // in the commit log: names one copy on one broker
	StoredAt    int64 // the broker's clock, in milliseconds
}

// IsHalf reports whether the broker takes a message sent like this for a half.
func (m *Message) IsHalf() bool {
	return strings.EqualFold(m.Properties.Get(PropTransactional), "true")
}

// HalfKey tells apart the halves of one message. It is the same for all of the
// copies that the broker makes of a half.
func (m *Message) HalfKey() string {
	return m.Properties.Get(PropUniqueKey) + "@" + strconv.FormatInt(m.Born, 10)
}

// Checks is the broker's count of check-backs for this copy of a half.
func (m *Message) Checks() int {
	n, _ := strconv.Atoi(m.Properties.Get(PropCheckTimes))
	return n
}

// Payload returns the body as the application wrote it.
func (m *Message) Payload() ([]byte, error) {
	if m.SysFlag&sysCompressed == 0 {
		return m.Body, nil
	}
	var plain io.Reader
	switch packed := bytes.NewReader(m.Body); m.SysFlag >> 8 & 7 {
	case compressionLZ4:
		plain = lz4.NewReader(packed)
	case compressionZst:
		r, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBody))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		plain = r
	default:
		r, err := zlib.NewReader(packed)
		if err != nil {
			return nil, err
		}
		plain = r
	}
	return io.ReadAll(io.LimitReader(plain, maxBody))
}

// DecodeStored reads the stored messages in the body of a pull response or a
// check-back. Their bodies point into data.
func DecodeStored(data []byte) ([]Message, error) {
	return decodeRecords(data, func(c *cursor[[]byte]) (Message, bool) {
		var m Message
		magic := c.number(4)
		c.take(4) // checksum
		m.Queue = int(c.number(4))
		c.take(4) // the user's flag
		m.QueueOffset = c.number(8)
		m.LogOffset = c.number(8)
		m.SysFlag = int(c.number(4))
		m.Born = c.number(8)
		c.take(hostSize(m.SysFlag&sysBornIPv6 != 0))
		m.StoredAt = c.number(8)
		c.take(hostSize(m.SysFlag&sysStoreIPv6 != 0))
		c.take(4 + 8) // redeliveries, and the offset of the half
		m.Body = c.sized(4)
		if magic == magicV2 {
			m.Topic = string(c.sized(2))
		} else {
			m.Topic = string(c.sized(1))
		}
		m.Properties = Properties(c.sized(2))
		return m, magic == magicV1 || magic == magicV2
	})
}

func hostSize(ipv6 bool) int {
	if ipv6 {
		return 20
	}
	return 8
}

// DecodeSent reads the messages of a send request; a batch has several. Their
// bodies point into f.Body.
func DecodeSent(f *Frame) ([]Message, error) {
	topic, queue, sysFlag, born, properties, batch := "b", "e", "f", "g", "i", "m"
	if f.Fields.Get(topic) == "" {
		topic, queue, sysFlag, born, properties, batch = "topic", "queueId", "sysFlag", "bornTimestamp", "properties", "batch"
	}
	m := Message{
		Topic:      f.Fields.Get(topic),
		Queue:      int(f.Fields.Int(queue)),
		SysFlag:    int(f.Fields.Int(sysFlag)),
		Born:       f.Fields.Int(born),
		Properties: Properties(f.Fields.Get(properties)),
		Body:       f.Body,
	}
	if f.Fields.Get(batch) != "true" {
		return []Message{m}, nil
	}
	return decodeRecords(f.Body, func(c *cursor[[]byte]) (Message, bool) {
		c.take(4 + 4 + 4) // magic, checksum and the user's flag
		m.Body = c.sized(4)
		m.Properties = Properties(c.sized(2))
		return m, true
	})
}

// decodeRecords splits data into records that each start with their own size.
func decodeRecords(data []byte, decode func(*cursor[[]byte]) (Message, bool)) ([]Message, error) {
	var messages []Message
	for all := (cursor[[]byte]{rest: data}); len(all.rest) > 0; {
		record := cursor[[]byte]{rest: all.take(int(all.number(4)) - 4)}
		m, ok := decode(&record)
		if !ok || record.short {
			return nil, fmt.Errorf("%w: message %d of its body is damaged", ErrMalformed, len(messages)+1)
		}
		messages = append(messages, m)
	}
	return messages, nil
}

// LogOffset reads the commit log offset from the id in a send's response.
func LogOffset(offsetID string) (int64, bool) {
	if len(offsetID) < 16 {
		return 0, false
	}
	offset, err := strconv.ParseInt(offsetID[len(offsetID)-16:], 16, 64)
	return offset, err == nil
}
