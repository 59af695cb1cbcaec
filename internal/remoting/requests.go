package remoting

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// ownGroup is the group that the harness names in its own requests. Every broker
// has it for tools, so using it creates nothing.
const ownGroup = "TOOLS_CONSUMER"

// CreateTopic creates a topic on a broker, or changes its number of queues.
func (c *Client) CreateTopic(ctx context.Context, topic string, queues int) error {
	_, err := c.Call(ctx, Frame{Code: CodeCreateTopic, Fields: Fields{
		{"topic", topic}, {"defaultTopic", "TBW102"},
		Number("readQueueNums", queues), Number("writeQueueNums", queues),
		{"perm", "6"}, {"topicFilterType", "SINGLE_TAG"}, {"topicSysFlag", "0"}, {"order", "false"},
	}})
	return err
}

// Send stores m on a broker and sets its offsets. A half needs the properties
// PropTransactional, PropProducerGroup and PropUniqueKey.
func (c *Client) Send(ctx context.Context, m *Message) error {
	group, sysFlag := ownGroup, m.SysFlag
	if m.IsHalf() {
		group, sysFlag = m.Properties.Get(PropProducerGroup), sysFlag|sysPrepared
	}
	if m.Born == 0 {
		m.Born = time.Now().UnixMilli()
	}
	response, err := c.Call(ctx, Frame{Code: CodeSendV2, Body: m.Body, Fields: Fields{
		{"a", group}, {"b", m.Topic}, {"c", "TBW102"}, {"d", "4"}, Number("e", m.Queue),
		Number("f", sysFlag), Number("g", m.Born), {"h", "0"}, {"i", string(m.Properties)},
	}})
	m.QueueOffset = response.Fields.Int("queueOffset")
	m.LogOffset, _ = LogOffset(response.Fields.Get("msgId"))
	return err
}

// Queue names one queue of a broker.
type Queue struct {
	Topic string
	ID    int
}

func (q Queue) fields(more ...Field) Fields {
	return append(Fields{{"topic", q.Topic}, Number("queueId", q.ID)}, more...)
}

// Pull reads a queue from an offset, with no consumer to register, and returns
// the offset to read next. At the queue's end the broker waits up to wait,
// which must be under ten seconds, for a message.
func (c *Client) Pull(ctx context.Context, q Queue, offset int64, wait time.Duration) ([]Message, int64, error) {
	const longPoll, withSubscription = 2, 4
	sysFlag := withSubscription
	if wait > 0 {
		sysFlag |= longPoll
	}
	response, err := c.Call(ctx, Frame{Code: CodePull, Fields: q.fields(
		Field{"consumerGroup", ownGroup}, Number("queueOffset", offset), Field{"maxMsgNums", "512"},
		Number("sysFlag", sysFlag), Field{"commitOffset", "0"}, Number("suspendTimeoutMillis", wait.Milliseconds()),
		Field{"subscription", "*"}, Field{"subVersion", "0"}, Field{"expressionType", "TAG"},
	)}, PullNothingNew, PullRetry, PullOffsetMoved)
	if err != nil {
		return nil, offset, err
	}
	messages, err := DecodeStored(response.Body)
	if err != nil {
		return nil, offset, err
	}
	return messages, response.Fields.Int("nextBeginOffset"), nil
}

// MaxOffset is the offset that a queue's next message will get.
func (c *Client) MaxOffset(ctx context.Context, q Queue) (int64, error) {
	response, err := c.Call(ctx, Frame{Code: CodeMaxOffset, Fields: q.fields()})
	return response.Fields.Int("offset"), err
}

// ConsumerOffset is how far a group has consumed a queue; 0 if it has not begun.
func (c *Client) ConsumerOffset(ctx context.Context, group string, q Queue) (int64, error) {
	response, err := c.Call(ctx, Frame{Code: CodeConsumerOffset, Fields: q.fields(Field{"consumerGroup", group})}, NotFound)
	return response.Fields.Int("offset"), err
}

// HasProducer reports whether the broker could check back with a producer group now.
func (c *Client) HasProducer(ctx context.Context, group string) (bool, error) {
	response, err := c.Call(ctx, Frame{Code: CodeProducers, Fields: Fields{{"producerGroup", group}}}, SystemError)
	return err == nil && strings.Contains(string(response.Body), `"clientId"`), err
}

// SendBack has the broker deliver a stored message to a group again in a
// second, as if its consumer had failed.
func (c *Client) SendBack(ctx context.Context, group string, logOffset int64) error {
	_, err := c.Call(ctx, Frame{Code: CodeSendBack, Fields: Fields{
		Number("offset", logOffset), {"group", group}, {"delayLevel", "1"}, {"unitMode", "false"}, {"maxReconsumeTimes", "16"},
	}})
	return err
}

// Revive puts a message of the discard topic back among the halves, with a
// fresh check budget.
func (c *Client) Revive(ctx context.Context, discarded *Message) error {
	// The broker reads only the offset from the id, but the address must parse.
	id := fmt.Sprintf("7F000001%08X%016X", 0, discarded.LogOffset)
	_, err := c.Call(ctx, Frame{Code: CodeResumeCheck, Fields: Fields{{"topic", discarded.Properties.Get(PropRealTopic)}, {"msgId", id}}})
	return err
}

// IsStored reports whether a topic on this broker holds a copy of m, by the
// broker's index of unique keys.
func (c *Client) IsStored(ctx context.Context, topic string, m *Message) (bool, error) {
	key := m.Properties.Get(PropUniqueKey)
	response, err := c.Call(ctx, Frame{Code: CodeQueryMessage, Fields: Fields{
		{"topic", topic}, {"key", key}, {"maxNum", "32"}, {"_UNIQUE_KEY_QUERY", "true"},
		{"beginTimestamp", "0"}, Number("endTimestamp", int64(math.MaxInt64)),
	}}, NotFound)
	if err != nil {
		return false, err
	}
	found, err := DecodeStored(response.Body)
	return slices.ContainsFunc(found, func(other Message) bool {
		return other.Topic == topic && other.Properties.Get(PropUniqueKey) == key && bytes.Equal(other.Body, m.Body)
	}), err
}

// Settings returns a broker's configuration.
func (c *Client) Settings(ctx context.Context) (map[string]string, error) {
	response, err := c.Call(ctx, Frame{Code: CodeGetConfig})
	settings := map[string]string{}
	for line := range strings.Lines(string(response.Body)) {
		if key, value, ok := strings.Cut(line, "="); ok {
			settings[key] = strings.TrimSpace(value)
		}
	}
	return settings, err
}

// Configure changes one setting of a running broker.
func (c *Client) Configure(ctx context.Context, key, value string) error {
	_, err := c.Call(ctx, Frame{Code: CodeUpdateConfig, Body: []byte(key + "=" + value + "\n")})
	return err
}
