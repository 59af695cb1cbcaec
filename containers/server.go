package containers

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/log"
)

//go:embed boot/supervise.sh
var superviseScript string

const (
	readyTimeout = 2 * time.Minute
	probeTimeout = 5 * time.Second
	probePause   = 100 * time.Millisecond
	portAttempts = 5
)

// server is a container whose one supervised process can be killed, paused and
// started again. The container itself runs until it is removed.
type server struct {
	title  string // as in messages: "MySQL 8.4"
	image  string
	engine *engine
	ctr    testcontainers.Container
	port   int // on the host; the next few are the server's too
}

// launch is how to start a server's container.
type launch struct {
	user   string
	script string
	args   []string
	env    map[string]string
	tmpfs  map[string]string
	ports  map[int]int // in the container, by port on the host
}

// prepare finds the engine and an image for a server that is yet to start.
func prepare(ctx context.Context, title string, source imageSource, progress func(string)) (*server, error) {
	choice, err := chosenImages()
	if err != nil {
		return nil, err
	}
	e, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	e.removeAbandoned(ctx, progress)
	image, err := e.obtain(ctx, source, choice, progress)
	if err != nil {
		return nil, err
	}
	return &server{title: title, image: image, engine: e}, nil
}

// start runs the container that plan describes for a port. The engine cannot
// pick the port, because a broker must know the address that it announces.
func (s *server) start(ctx context.Context, plan func(port int) launch) error {
	for attempt := 1; ; attempt++ {
		s.port = drawPort()
		// Once asked to, the engine creates the container even if the caller
		// gives up, so wait for its id in order to remove it.
		startCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
		ctr, err := testcontainers.GenericContainer(startCtx, plan(s.port).request(s.image))
		cancel()
		s.ctr = ctr
		if err == nil {
			return nil
		}
		if removeErr := s.terminate(ctx); removeErr != nil || !portTaken(err) || attempt == portAttempts {
			return errors.Join(fmt.Errorf("start %s: %w", s.title, err), removeErr)
		}
	}
}

// drawPort returns the first of four ports, below those that systems hand out.
var drawPort = func() int { return 20000 + 4*rand.IntN(2500) }

func portTaken(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "already allocated") || strings.Contains(text, "already in use") ||
		strings.Contains(text, "ports are not available")
}

func (l launch) request(image string) testcontainers.GenericContainerRequest {
	l.env["SUPERVISE"] = superviseScript
	var exposed []string
	bindings := network.PortMap{}
	for outer, inner := range l.ports {
		port := network.MustParsePort(strconv.Itoa(inner))
		exposed = append(exposed, port.String())
		bindings[port] = []network.PortBinding{{HostIP: netip.MustParseAddr(loopback), HostPort: strconv.Itoa(outer)}}
	}
	return testcontainers.GenericContainerRequest{
		Started: true,
		Logger:  log.NewNoopLogger(),
		ContainerRequest: testcontainers.ContainerRequest{
			Image:          image,
			Entrypoint:     append([]string{"sh", "-c", l.script, "boot"}, l.args...),
			Env:            l.env,
			Labels:         ownerLabels(),
			Tmpfs:          l.tmpfs,
			ExposedPorts:   exposed,
			ConfigModifier: func(c *container.Config) { c.User = l.user },
			HostConfigModifier: func(c *container.HostConfig) {
				c.PortBindings = bindings
				c.LogConfig = container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "8m", "max-file": "2"}}
			},
		},
	}
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// await repeats probe until it succeeds, the server ends or time runs out.
func (s *server) await(ctx context.Context, probe func(context.Context) error) error {
	deadline := time.Now().Add(readyTimeout)
	for {
		probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		err := probe(probeCtx)
		cancel()
		if err == nil {
			return nil
		}
		if state, stateErr := s.ctr.State(ctx); stateErr == nil && !state.Running {
			return s.withLog(ctx, fmt.Errorf("%s ended before it was ready", s.title))
		} else if errdefs.IsNotFound(stateErr) {
			return fmt.Errorf("%s: its container was removed", s.title)
		}
		if time.Now().After(deadline) {
			if s.engine.place.outside() {
				err = fmt.Errorf("%w (this process is in a container and the engine is outside it: they must share the host's network)", err)
			}
			return s.withLog(ctx, fmt.Errorf("%s was not ready within %v: %w", s.title, readyTimeout, err))
		}
		select {
		case <-ctx.Done():
			return s.withLog(ctx, fmt.Errorf("%s was not ready: %w", s.title, ctx.Err()))
		case <-time.After(probePause):
		}
	}
}

// withLog adds the server's last words to err, unless the caller has cancelled.
func (s *server) withLog(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	var text strings.Builder
	if s.writeLogs(ctx, &text) != nil {
		return err
	}
	return fmt.Errorf("%w; its last log lines:\n%s", err, lastLines(text.String()))
}

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// lastLines leaves out colours, and Java's stack frames, which would push the
// cause out of sight.
func lastLines(text string) string {
	var lines []string
	for line := range strings.Lines(colourCode.ReplaceAllString(text, "")) {
		if line = strings.TrimRight(line, "\r\n"); line != "" && !strings.HasPrefix(line, "\tat ") {
			lines = append(lines, "  "+line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

func (s *server) writeLogs(ctx context.Context, w io.Writer) error {
	logs, err := s.ctr.Logs(ctx)
	if err == nil {
		defer logs.Close()
		_, err = io.Copy(w, logs)
	}
	if err != nil {
		return fmt.Errorf("logs of %s: %w", s.title, err)
	}
	return nil
}

// control has supervise.sh kill, start, pause or resume the server.
func (s *server) control(ctx context.Context, verb string) error {
	status, output, err := s.ctr.Exec(ctx, []string{"sh", "-c", superviseScript, "supervise", verb}, tcexec.Multiplexed())
	if err == nil && status != 0 {
		text, _ := io.ReadAll(output)
		err = fmt.Errorf("status %d: %s", status, text)
	}
	if err != nil {
		return s.withLog(ctx, fmt.Errorf("%s %s: %w", verb, s.title, err))
	}
	return nil
}

// revive starts a killed server, or resumes a paused one, and waits for probe.
func (s *server) revive(ctx context.Context, probe func(context.Context) error) error {
	if err := s.control(ctx, "start"); err != nil {
		return err
	}
	return s.await(ctx, probe)
}

// terminate works with a cancelled context too: that is when it is needed most.
func (s *server) terminate(ctx context.Context) error {
	if s.ctr == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := s.ctr.Terminate(ctx, testcontainers.StopTimeout(0)); err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("remove %s: %w", s.title, err)
	}
	return nil
}
