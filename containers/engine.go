package containers

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"sync"
	"testing"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/log"
)

// loopback is where ports are published, and so the only host that is dialled.
const loopback = "127.0.0.1"

const (
	ryukVariable = "TESTCONTAINERS_RYUK_DISABLED"
	hostVariable = "TESTCONTAINERS_HOST_OVERRIDE"
)

// engine is the connection to Docker.
type engine struct {
	client.APIClient
	place placement
}

var connection struct {
	sync.Mutex
	engine *engine
}

// connect returns the one engine of this process.
func connect(ctx context.Context) (*engine, error) {
	connection.Lock()
	defer connection.Unlock()
	if connection.engine != nil {
		return connection.engine, nil
	}
	disableRyuk()
	if !testing.Testing() {
		// testcontainers would greet on standard error.
		defer log.SetDefault(log.Default())
		log.SetDefault(log.NewNoopLogger())
	}
	e, err := dialEngine(ctx)
	if err != nil {
		return nil, fmt.Errorf("no Docker engine answers; install and start one, so that `docker version` works: %w", err)
	}
	host, err := e.place.host()
	if err != nil {
		return nil, err
	}
	// Ryuk, if the user keeps it, is reached at the host that testcontainers picks.
	if _, set := os.LookupEnv(hostVariable); !set && host != "" {
		if err := os.Setenv(hostVariable, host); err != nil {
			return nil, err
		}
	}
	connection.engine = e
	return e, nil
}

// disableRyuk has testcontainers, which reads its configuration once, read it
// with Ryuk off. Child processes do not inherit the choice.
func disableRyuk() {
	if os.Getenv(ryukVariable) == "" && os.Setenv(ryukVariable, "true") == nil {
		testcontainers.ReadConfig()
		_ = os.Unsetenv(ryukVariable)
	}
}

func dialEngine(ctx context.Context) (*engine, error) {
	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err != nil {
		return nil, err
	}
	info, err := docker.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, err
	}
	hostname, _ := os.Hostname()
	_, err = os.Stat("/.dockerenv")
	return &engine{docker, placement{
		endpoint: docker.DaemonHost(), engineName: info.Info.Name, hostname: hostname, inContainer: err == nil,
	}}, nil
}

// placement says where the engine is, seen from this process.
type placement struct {
	endpoint             string // of the engine's API
	engineName, hostname string
	inContainer          bool
}

// host returns the host that testcontainers must be told to dial, or "" where
// its own choice is right. Inside any container it picks the default gateway,
// which is wrong when the engine runs in that same container.
func (p placement) host() (string, error) {
	endpoint, err := url.Parse(p.endpoint)
	if err != nil {
		return "", fmt.Errorf("the Docker engine's address: %w", err)
	}
	name := endpoint.Hostname()
	switch {
	case endpoint.Scheme == "unix" || endpoint.Scheme == "npipe":
		if p.inContainer && !p.outside() {
			return loopback, nil
		}
		return "", nil
	case name == "localhost" || net.ParseIP(name).IsLoopback():
		return "", nil
	}
	return "", fmt.Errorf("the Docker engine at %s is on another host, and ports are published on its %s only: use an engine on this host", endpoint.Host, loopback)
}

// outside reports whether the engine seems to be outside this process's
// container. That works only if both share a network namespace.
func (p placement) outside() bool { return p.inContainer && p.engineName != p.hostname }
