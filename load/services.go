package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/checkback/checkback/internal/proc"
)

// services are the child processes under test. One goroutine at a time may use them.
type services struct {
	config       Config
	stack        Stack
	secrets      []string
	exited       func(error) // called if one exits unasked
	placeholders map[string]string

	instances []*instance
	logs      []io.Closer
}

// prepare makes the instances that the target and the scenario ask for.
func (s *services) prepare() error {
	for i, service := range s.config.Target.Services {
		count := service.Instances
		if i == 0 && service.URL == "" {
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
	if in.base = in.service.URL; in.base != "" {
		s.instances = append(s.instances, in)
		return in, nil
	}
	values := maps.Clone(s.placeholders)
	for in.base == "" || slices.ContainsFunc(s.instances, func(other *instance) bool { return other.base == in.base }) {
		port, err := proc.FreePort()
		if err != nil {
			return nil, err
		}
		values["port"], values["instance"] = strconv.Itoa(port), strconv.Itoa(s.config.Shard.nth(n-1)+1)
		in.base = "http://127.0.0.1:" + values["port"]
	}
	log, err := s.config.Log(in.name)
	if err != nil {
		return nil, err
	}
	command, env := in.service.Expand(values)
	spec := proc.Spec{Command: command, Dir: s.config.Target.Dir, Env: env, Log: log, Secrets: s.secrets}
	in.launch = func(ctx context.Context) (*proc.Process, error) {
		if in.service.Image == "" {
			return proc.Start(spec)
		}
		container, err := s.stack.RunImage(ctx, in.service.Image, command, env)
		if err != nil {
			return nil, err
		}
		return proc.Adopt(container, spec), nil
	}
	s.instances, s.logs = append(s.instances, in), append(s.logs, log)
	return in, nil
}

// bases lists the URLs that requests go to.
func (s *services) bases() []string {
	var bases []string
	for _, in := range s.instances {
		if in.index == 0 {
			bases = append(bases, in.base)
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
