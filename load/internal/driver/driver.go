// Package driver sends a target's business operations over HTTP in an open
// loop: each starts at its planned time, however slow the others are.
package driver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/checkback/checkback/load/scenario"
)

const (
	// maxInFlight bounds the requests that await a reply, and so the connections.
	maxInFlight = 1024
	// timeout bounds one request, and how long one may wait for its turn.
	timeout = 30 * time.Second
)

// Driver performs operations. It is safe for concurrent use.
type Driver struct {
	steps     []request
	bases     []string
	seed      uint64
	transport *http.Transport

	inFlight int
	timeout  time.Duration
}

// New returns a driver for a service whose instances answer at bases, such as
// "http://127.0.0.1:8080". Operations take the instances in turn; there must be one or more.
func New(steps []scenario.Step, bases []string, seed uint64) *Driver {
	d := &Driver{bases: bases, seed: seed, inFlight: maxInFlight, timeout: timeout, transport: &http.Transport{
		DialContext:            (&net.Dialer{Timeout: timeout}).DialContext,
		MaxIdleConns:           maxInFlight,
		MaxIdleConnsPerHost:    maxInFlight,
		MaxResponseHeaderBytes: maxReply,
		DisableCompression:     true,
		// Servers close idle connections after as little as 5 s, and a request
		// that races with that fails.
		IdleConnTimeout: 4 * time.Second,
	}}
	for _, step := range steps {
		d.steps = append(d.steps, newRequest(step))
	}
	return d
}

// Close drops the idle connections.
func (d *Driver) Close() { d.transport.CloseIdleConnections() }

// Do performs one operation, up to its first failed step. The index and the
// seed choose its instance, steps and pauses. No request is sent twice.
func (d *Driver) Do(ctx context.Context, index int, id string) error {
	op := d.newOperation(index, id)
	for op.advance() {
		if !sleep(ctx, op.pause) {
			return errInterrupted
		}
		if err := op.send(ctx); err != nil {
			return err
		}
	}
	return nil
}

// operation is a cursor over the steps that one operation takes.
type operation struct {
	driver *Driver
	id     string
	base   string
	random rand.PCG
	step   int
	pause  time.Duration // before step
}

func (d *Driver) newOperation(index int, id string) *operation {
	op := &operation{driver: d, id: id, base: d.bases[uint(index)%uint(len(d.bases))], step: -1}
	op.random.Seed(d.seed, uint64(index))
	return op
}

// advance moves to the next step that the operation takes, if there is one.
func (op *operation) advance() bool {
	fraction := func() float64 { return float64(op.random.Uint64()>>11) / (1 << 53) }
	for op.step++; op.step < len(op.driver.steps); op.step++ {
		// A Step made in code with no share is always taken.
		if s := &op.driver.steps[op.step]; s.Share == 0 || fraction() < s.Share {
			op.pause = s.After[0] + time.Duration(fraction()*float64(s.After[1]-s.After[0]))
			return true
		}
	}
	return false
}

func (op *operation) send(ctx context.Context) error {
	d := op.driver
	err := d.steps[op.step].send(ctx, d, op.base, op.id)
	if err != nil && len(d.steps) > 1 {
		return fmt.Errorf("step %d: %w", op.step+1, err)
	}
	return err
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
