package load

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/checkback/checkback/internal/pause"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/load/scenario"
)

// instance is one process of a service. It keeps its port across restarts.
type instance struct {
	name    string
	service scenario.Service
	index   int                                          // of the service; the first takes the driver's requests
	base    string                                       // its URL
	launch  func(context.Context) (*proc.Process, error) // nil if its user starts it
	exited  func(error)
	current atomic.Pointer[proc.Process]
}

// start returns once the instance is ready.
func (in *instance) start(ctx context.Context) error {
	if in.launch != nil {
		p, err := in.launch(ctx)
		if err != nil {
			return fmt.Errorf("start %s: %w", in.name, err)
		}
		in.current.Store(p)
		go in.watch(p)
	}
	if in.index > 0 && in.service.Ready == "" {
		return nil // it need not listen at all; the warm-up shows whether it works
	}
	var notReady error
	ready, err := pause.Until(ctx, 50*time.Millisecond, in.service.StartTimeout, func() bool {
		notReady = in.probe(ctx)
		return notReady == nil
	})
	if !ready && err == nil {
		return fmt.Errorf("%s was not ready after %s: %w%s", in.name, in.service.StartTimeout, notReady, lastOutput(in.current.Load()))
	}
	return err
}

func (in *instance) watch(p *proc.Process) {
	if <-p.Exited(); in.current.Load() == p {
		status := "exit status 0"
		if p.Err() != nil {
			status = p.Err().Error()
		}
		in.exited(fmt.Errorf("%s exited by itself (%s)%s", in.name, status, lastOutput(p)))
	}
}

func (in *instance) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, in.base+in.service.Ready, nil)
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), request.URL.Scheme)))
	if err != nil {
		return fmt.Errorf("nothing listens at %s", cmp.Or(in.service.URL, "the port given to it as {port}"))
	}
	conn.Close()
	if in.service.Ready == "" {
		return nil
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
	if p == nil || p.Tail() == "" {
		return ""
	}
	return "\nIts last output:\n" + p.Tail()
}
