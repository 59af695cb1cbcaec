package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/load/scenario"
)

// services are the child processes under test.
type services struct {
	instances []*instance
	logs      []io.Closer
}

// instance is one process of a service. It keeps its port across restarts.
type instance struct {
	name    string
	service scenario.Service
	serves  bool // it takes the driver's requests
	addr    string
	spec    proc.Spec
	exited  func(error) // called if it exits unasked
	current atomic.Pointer[proc.Process]
}

// newServices returns what must be closed even with an error.
func newServices(c Config, secrets []string, exited func(error), placeholders map[string]string) (*services, error) {
	s := &services{}
	ports := map[int]bool{}
	for i, service := range c.Target.Services {
		count := service.Instances
		if i == 0 {
			count = max(count, c.Scenario.Instances)
		}
		for n := 1; n <= count; n++ {
			port, err := proc.FreePort()
			for err == nil && ports[port] {
				port, err = proc.FreePort()
			}
			if err != nil {
				return s, err
			}
			ports[port] = true
			name := fmt.Sprintf("service-%d-%d", i+1, n)
			log, err := c.Log(name)
			if err != nil {
				return s, err
			}
			s.logs = append(s.logs, log)
			values := maps.Clone(placeholders)
			values["port"], values["instance"] = strconv.Itoa(port), strconv.Itoa(n)
			command, env := service.Expand(values)
			s.instances = append(s.instances, &instance{
				name: name, service: service, serves: i == 0, addr: "127.0.0.1:" + values["port"], exited: exited,
				spec: proc.Spec{Command: command, Dir: c.Target.Dir, Env: env, Log: log, Secrets: secrets},
			})
		}
	}
	return s, nil
}

// bases lists the URLs that requests go to.
func (s *services) bases() []string {
	var bases []string
	for _, in := range s.instances {
		if in.serves {
			bases = append(bases, "http://"+in.addr)
		}
	}
	return bases
}

// start returns once every instance is ready.
func (s *services) start(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, in := range s.instances {
		group.Go(func() error { return in.start(ctx) })
	}
	return group.Wait()
}

func (s *services) kill() {
	for _, in := range s.instances {
		if p := in.current.Swap(nil); p != nil {
			p.Kill()
		}
	}
}

func (s *services) pause(on bool) (err error) {
	for _, in := range s.instances {
		if on {
			err = errors.Join(err, in.current.Load().Pause())
		} else {
			err = errors.Join(err, in.current.Load().Resume())
		}
	}
	return err
}

func (s *services) close() {
	s.kill()
	for _, log := range s.logs {
		log.Close()
	}
}

func (in *instance) start(ctx context.Context) error {
	p, err := proc.Start(in.spec)
	if err != nil {
		return fmt.Errorf("start %s: %w", in.name, err)
	}
	in.current.Store(p)
	go func() {
		<-p.Exited()
		if in.current.Load() == p {
			status := "exit status 0"
			if p.Err() != nil {
				status = p.Err().Error()
			}
			in.exited(fmt.Errorf("%s exited by itself (%s)%s", in.name, status, lastOutput(p)))
		}
	}()
	if !in.serves && in.service.Ready == "" {
		return nil // it need not listen at all; the warm-up shows whether it works
	}
	var notReady error
	ready, err := pause.Until(ctx, 50*time.Millisecond, in.service.StartTimeout, func() bool {
		notReady = in.probe(ctx)
		return notReady == nil
	})
	if !ready && err == nil {
		return fmt.Errorf("%s was not ready after %s: %w%s", in.name, in.service.StartTimeout, notReady, lastOutput(p))
	}
	return err
}

func (in *instance) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", in.addr)
	if err != nil {
		return errors.New("nothing listens on the port given to it as {port}")
	}
	conn.Close()
	if in.service.Ready == "" {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+in.addr+in.service.Ready, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("GET %s: %w", in.service.Ready, err)
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("GET %s gave %s", in.service.Ready, response.Status)
	}
	return nil
}

func lastOutput(p *proc.Process) string {
	if tail := p.Tail(); tail != "" {
		return "\nIts last output:\n" + tail
	}
	return ""
}
