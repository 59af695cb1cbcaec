package load

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/checkback/checkback/internal/mqtap"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/internal/relay"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/internal/observer"
)

// Stack is the RocketMQ and MySQL that a run needs.
type Stack struct {
	Use        Use
	NameServer string // host:port
	// AccessKey and SecretKey are for a broker with access control.
	AccessKey, SecretKey string
	MySQL                MySQL
	// Replica is needed only if Config.NeedsReplica says so.
	Replica *MySQL
	// Ports fix where the taps listen. The zero value leaves that to the run.
	Ports Ports
	// Versions go into the history's header.
	Versions map[string]string

	// Without one of these, its outage is listed as not tested.
	KillBroker, PauseBroker, KillMySQL Switch `json:"-"`
	// RunImage starts a service that is given as an image.
	RunImage func(ctx context.Context, image string, command, env []string) (proc.Remote, error) `json:"-"`
}

// Use says how far a run may change a stack.
type Use int

// The uses.
const (
	// Existing is someone else's. A run changes no setting there, creates no
	// topic or table, and ignores the messages of others.
	Existing Use = iota
	// Kept has served other runs. A run sets the scenario's timers on it.
	Kept
	// Fresh was started for this run, with the scenario's broker settings.
	Fresh
)

// Switch begins and ends an outage. End returns once the server serves again.
type Switch struct {
	Begin, End func(context.Context) error
}

func (s Switch) set(ctx context.Context, on bool) error {
	if on {
		return s.Begin(ctx)
	}
	return s.End(ctx)
}

// MySQL is one server.
type MySQL struct {
	Addr, Database string
	User, Password string // the service's account
	AdminDSN       string // the harness's own, in go-sql-driver's form
}

// Ports are ports on loopback.
type Ports struct {
	NameServer, MySQL int
	Brokers           map[string]int // by the broker's real address
}

// Placeholders returns what a service must be told, by the names that a target
// file has for it, if the taps are at s.Ports.
func (s Stack) Placeholders() map[string]string {
	at := func(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
	return s.placeholders(at(s.Ports.NameServer), at(s.Ports.MySQL))
}

func (s Stack) placeholders(nameServer, mySQL string) map[string]string {
	return map[string]string{
		"namesrv": nameServer, "mysql": mySQL, "replica": mySQL,
		"database": s.MySQL.Database, "user": s.MySQL.User, "password": s.MySQL.Password,
	}
}

func (s Stack) connect(ctx context.Context) (*remoting.Cluster, error) {
	return remoting.Connect(ctx, s.NameServer, remoting.Credentials{AccessKey: s.AccessKey, SecretKey: s.SecretKey})
}

// tapRocketMQ starts the RocketMQ tap. Unless the stack is someone else's, a
// topic is created when a client first asks for it, as an operator would have
// done before: a consumer that finds none fails, or waits half a minute.
func (s Stack) tapRocketMQ(cluster *remoting.Cluster, watcher mqtap.Watcher) (*mqtap.Tap, error) {
	config := mqtap.Config{NameServer: s.NameServer, Watcher: watcher, Port: s.Ports.NameServer, BrokerPorts: s.Ports.Brokers}
	if s.Use != Existing {
		var created sync.Map
		config.BeforeRoute = func(topic string) {
			if _, done := created.Load(topic); done || topic == "TBW102" || strings.HasPrefix(strings.ToUpper(topic), "RMQ_SYS_") {
				return
			}
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			defer cancel()
			if ensureTopic(ctx, cluster, topic) == nil { // else the client hears that there is none
				created.Store(topic, struct{}{})
			}
		}
	}
	return mqtap.Listen(config)
}

func ensureTopic(ctx context.Context, cluster *remoting.Cluster, topic string) error {
	if strings.HasPrefix(topic, remoting.RetryPrefix) {
		return cluster.EnsureTopic(ctx, topic, 1)
	}
	return cluster.EnsureTopic(ctx, topic, observer.OwnQueues)
}

// Pass stands in for the taps at s.Ports between runs, so that a service can
// start there. It lets everything through, until stop is called.
func (s Stack) Pass(ctx context.Context) (stop func(), err error) {
	cluster, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	mq, err := s.tapRocketMQ(cluster, nil)
	if err != nil {
		cluster.Close()
		return nil, err
	}
	sql, err := relay.ListenOn(s.Ports.MySQL, s.MySQL.Addr, (*relay.Link).Copy)
	if err != nil {
		mq.Close()
		cluster.Close()
		return nil, fmt.Errorf("start the MySQL tap: %w", err)
	}
	return func() { sql.Close(); mq.Close(); cluster.Close() }, nil
}
