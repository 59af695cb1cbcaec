package containers

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/checkback/checkback/internal/remoting"
)

//go:embed boot/rocketmq.sh
var rocketMQScript string

const (
	nameServerPort = 9876 // in the container
	// Offsets from the server's port. Older Java clients send to the broker's
	// port minus two, so the first port is published for them.
	nameServerOffset, brokerOffset = 1, 2

	readyTopic = "checkback-ready"
)

// RocketMQ is a name server and one broker.
type RocketMQ struct {
	server  *server
	version string
}

// RunRocketMQ starts RocketMQ and returns once a message has made the round trip
// along a route from the name server. After an error nothing is left running.
func RunRocketMQ(ctx context.Context, opts ...Option) (*RocketMQ, error) {
	o := newOptions(DefaultRocketMQVersion, opts)
	if err := errors.Join(CheckRocketMQVersion(o.version), checkSettings(o.settings), checkTopics(o.topics)); err != nil {
		return nil, err
	}
	s, err := prepare(ctx, "RocketMQ "+o.version, rocketMQImages(o.version), o.progress)
	if err != nil {
		return nil, err
	}
	err = s.start(ctx, func(port int) launch {
		broker := port + brokerOffset
		return launch{
			user:   "rocketmq",
			script: rocketMQScript,
			env:    map[string]string{"BROKER_SETTINGS": brokerConf(o.settings, broker), "DISK_LIMIT": strconv.Itoa(o.diskLimit)},
			tmpfs:  map[string]string{"/ram": "size=8g,mode=1777"},
			ports:  map[int]int{port: port, port + nameServerOffset: nameServerPort, broker: broker},
		}
	})
	if err != nil {
		return nil, err
	}
	mq := &RocketMQ{server: s, version: o.version}
	if err := mq.setUp(ctx, o); err != nil {
		return nil, errors.Join(err, mq.Terminate(ctx))
	}
	return mq, nil
}

func (mq *RocketMQ) setUp(ctx context.Context, o options) error {
	if err := mq.server.await(ctx, mq.roundTrip); err != nil {
		return err
	}
	broker := remoting.NewClient(mq.Broker())
	defer broker.Close()
	config, err := broker.Call(ctx, remoting.Frame{Code: remoting.CodeGetConfig})
	if err != nil {
		return fmt.Errorf("read the broker's settings: %w", err)
	}
	unknown, err := compareSettings(o.settings, string(config.Body))
	if err != nil {
		return err
	}
	for _, key := range unknown {
		o.progress(fmt.Sprintf("%s has no setting %s, and ignores it", mq.server.title, key))
	}
	for topic, queues := range o.topics {
		if err := broker.CreateTopic(ctx, topic, queues); err != nil {
			return fmt.Errorf("create topic %s: %w", topic, err)
		}
	}
	for topic := range o.topics {
		if err := mq.server.await(ctx, func(ctx context.Context) error { return mq.routed(ctx, topic) }); err != nil {
			return err
		}
	}
	return nil
}

// routed checks that the name server sends a topic's clients to the broker.
func (mq *RocketMQ) routed(ctx context.Context, topic string) error {
	nameServer := remoting.NewClient(mq.NameServer())
	defer nameServer.Close()
	route, err := nameServer.Route(ctx, topic)
	if err == nil && !slices.ContainsFunc(route, func(q remoting.Queues) bool { return q.Addr == mq.Broker() }) {
		err = fmt.Errorf("the name server has no route to topic %s", topic)
	}
	return err
}

// roundTrip sends a message to a topic of its own and reads it back.
func (mq *RocketMQ) roundTrip(ctx context.Context) error {
	broker := remoting.NewClient(mq.Broker())
	defer broker.Close()
	if err := mq.routed(ctx, readyTopic); err != nil {
		return errors.Join(err, broker.CreateTopic(ctx, readyTopic, 1))
	}
	sent := remoting.Message{Topic: readyTopic, Body: []byte(rand.Text())}
	if err := broker.Send(ctx, &sent); err != nil {
		return err
	}
	got, _, err := broker.Pull(ctx, remoting.Queue{Topic: readyTopic}, sent.QueueOffset, probeTimeout/5)
	if err == nil && (len(got) == 0 || !bytes.Equal(got[0].Body, sent.Body)) {
		err = errors.New("a message that the broker stored did not come back")
	}
	return err
}

// NameServer is the address to give a client, as 127.0.0.1:port.
func (mq *RocketMQ) NameServer() string { return address(mq.server.port + nameServerOffset) }

// Broker is the broker's address, as it appears in routes.
func (mq *RocketMQ) Broker() string { return address(mq.server.port + brokerOffset) }

// Version is the broker's version.
func (mq *RocketMQ) Version() string { return mq.version }

// Image names the official image or the stand-in that runs.
func (mq *RocketMQ) Image() string { return mq.server.image }

// KillBroker ends the broker with SIGKILL, and returns once it is gone. The name
// server stays. The port stays reserved: a new connection may be accepted and
// closed rather than refused.
func (mq *RocketMQ) KillBroker(ctx context.Context) error { return mq.server.control(ctx, "kill") }

// StartBroker starts a killed broker at the same address with the same store,
// and returns once a message has made the round trip.
func (mq *RocketMQ) StartBroker(ctx context.Context) error {
	return mq.server.revive(ctx, mq.roundTrip)
}

// PauseBroker freezes the broker with SIGSTOP. Its connections stay open.
func (mq *RocketMQ) PauseBroker(ctx context.Context) error { return mq.server.control(ctx, "pause") }

// ResumeBroker lets a paused broker go on.
func (mq *RocketMQ) ResumeBroker(ctx context.Context) error { return mq.server.control(ctx, "resume") }

// WriteLogs writes the warnings and errors of both servers: at least the last 8 MB.
func (mq *RocketMQ) WriteLogs(ctx context.Context, w io.Writer) error {
	return mq.server.writeLogs(ctx, w)
}

// Terminate removes the container and its data, even if ctx is cancelled. It may
// be called again, and on nil.
func (mq *RocketMQ) Terminate(ctx context.Context) error {
	if mq == nil {
		return nil
	}
	return mq.server.terminate(ctx)
}
