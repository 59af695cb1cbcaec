package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/load/scenario"
)

// services are the child processes under test. One goroutine at a time may use them.
type services struct {
	config       Config
	secrets      []string
	exited       func(error) // called if one exits unasked
	placeholders map[string]string

	instances []*instance
	logs      []io.Closer
}

// instance is one process of a service. It keeps its port across restarts.
type instance struct {
	name    string
	service scenario.Service
	index   int // of the service; the first takes the driver's requests
	addr    string
	spec    proc.Spec
	exited  func(error)
	current atomic.Pointer[proc.Process]
}

// prepare makes the instances that the target and the scenario ask for.
func (s *services) prepare() error {
	for i, service := range s.config.Target.Services {
		count := service.Instances
		if i == 0 {
			count = max(count, s.config.Scenario.Instances)
		}
		for n := 1; n <= count; n++ {
			if _, err := s.newInstance(i, n); err != nil {
				return err
			}
		}
	}
	return nil
}

// add starts a further instance of every service.
func (s *services) add(ctx context.Context) error {
	for i := range s.config.Target.Services {
		n := 1
		for _, in := range s.instances {
			if in.index == i {
				n++
			}
		}
		in, err := s.newInstance(i, n)
		if err == nil {
			err = in.start(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *services) newInstance(index, n int) (*instance, error) {
	in := &instance{name: fmt.Sprintf("service-%d-%d", index+1, n), service: s.config.Target.Services[index], index: index, exited: s.exited}
	values := maps.Clone(s.placeholders)
	for in.addr == "" || slices.ContainsFunc(s.instances, func(other *instance) bool { return other.addr == in.addr }) {
		port, err := proc.FreePort()
		if err != nil {
			return nil, err
		}
		values["port"], values["instance"] = strconv.Itoa(port), strconv.Itoa(n)
		in.addr = "127.0.0.1:" + values["port"]
	}
	log, err := s.config.Log(in.name)
	if err != nil {
		return nil, err
	}
	command, env := in.service.Expand(values)
	in.spec = proc.Spec{Command: command, Dir: s.config.Target.Dir, Env: env, Log: log, Secrets: s.secrets}
	s.instances, s.logs = append(s.instances, in), append(s.logs, log)
	return in, nil
}

// bases lists the URLs that requests go to.
func (s *services) bases() []string {
	var bases []string
	for _, in := range s.instances {
		if in.index == 0 {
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
	if in.index > 0 && in.service.Ready == "" {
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
