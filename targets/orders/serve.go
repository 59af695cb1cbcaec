// Package orders is the built-in service under test. POST /orders places an
// order and announces it on RocketMQ; a consumer then grants its points, once.
// A [Workload] adds timeouts to that, or puts ordered changes in its place.
// Each [Mode] builds that in another way, most of them with one deliberate mistake.
package orders

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/checkback/checkback/internal/pause"
)

const (
	// startPatience is how long the service waits for MySQL and RocketMQ at start.
	startPatience = 45 * time.Second
	retryPause    = 500 * time.Millisecond
	// stopPatience is how long it waits for its parts to stop. Leaving them is
	// no worse than kill -9, which it has to survive anyway.
	stopPatience = time.Second
)

// service holds what the parts share. A part is started by a method, and
// leaves its background work with background and its clean-up with onStop.
type service struct {
	config
	design design
	db     *sql.DB
	client *clientLog
	routes *http.ServeMux
	parts  sync.WaitGroup
}

// Serve runs the named mode, configured by the environment, until ctx ends.
// It takes over the RocketMQ client's global logger, so it needs the process to itself.
func Serve(ctx context.Context, mode string) error {
	m, ok := findMode(mode)
	if !ok {
		return fmt.Errorf("unknown mode %q; `checkback list` shows the built-in targets", mode)
	}
	c, err := readConfig(os.Getenv)
	if err != nil {
		return err
	}
	s := &service{config: c, design: m.design, client: captureClientLog(), routes: http.NewServeMux()}

	running, stop := context.WithCancelCause(ctx)
	s.background(func() { stop(s.run(running)) })
	<-running.Done()
	s.awaitParts()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func (s *service) run(ctx context.Context) error {
	parts := []func(context.Context) error{s.startDatabase, s.startOrders, s.startPoints}
	if s.workload == Ordered {
		parts = []func(context.Context) error{s.startDatabase, s.startChanges, s.startHistory}
	}
	for _, start := range parts {
		if err := start(ctx); err != nil {
			return err
		}
	}
	// The port opens last, so that it answers only when all else is ready.
	s.routes.HandleFunc("GET /ready", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Addr: net.JoinHostPort("127.0.0.1", s.port), Handler: s.routes, ReadHeaderTimeout: time.Minute}
	s.onStop(ctx, server.Close)
	return server.ListenAndServe()
}

func (s *service) background(work func()) { s.parts.Go(work) }

func (s *service) onStop(ctx context.Context, stop func() error) {
	s.background(func() {
		<-ctx.Done()
		if err := stop(); err != nil {
			slog.Warn("stopping", "error", err)
		}
	})
}

func (s *service) awaitParts() {
	stopped := make(chan struct{})
	go func() {
		s.parts.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stopPatience):
	}
}

// persist repeats a step of the start until it works: the service may be
// restarted while a server is down.
func persist(ctx context.Context, what string, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var last error
	for {
		err := step(ctx)
		if err == nil {
			return nil
		}
		if last == nil {
			slog.Warn(what+" failed; trying again", "error", err)
		}
		if last == nil || !errors.Is(err, ctx.Err()) {
			last = err
		}
		if pause.For(ctx, retryPause) != nil {
			return fmt.Errorf("%s: %w", what, last)
		}
	}
}
