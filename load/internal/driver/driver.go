// Package driver sends a target's business operations over HTTP in an open
// loop: each starts at its planned time, however slow the others are.
package driver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/checkback/checkback/internal/pause"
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
	bases     atomic.Pointer[[]string]
	seed      uint64
	transport *http.Transport

	inFlight int
	timeout  time.Duration
}

// New returns a driver for a service whose instances answer at bases, such as
// "http://127.0.0.1:8080". Operations take the instances in turn; there must be one or more.
func New(steps []scenario.Step, bases []string, seed uint64) *Driver {
	d := &Driver{seed: seed, inFlight: maxInFlight, timeout: timeout, transport: &http.Transport{
		DialContext:            (&net.Dialer{Timeout: timeout}).DialContext,
		MaxIdleConns:           maxInFlight,
		MaxIdleConnsPerHost:    maxInFlight,
		MaxResponseHeaderBytes: maxReply,
		DisableCompression:     true,
		// Servers close idle connections after as little as 5 s, and a request
		// that races with that fails.
		IdleConnTimeout: 4 * time.Second,
	}}
	d.SetBases(bases)
	for _, step := range steps {
		d.steps = append(d.steps, newRequest(step))
	}
	return d
}

// Close drops the idle connections.
func (d *Driver) Close() { d.transport.CloseIdleConnections() }

// SetBases changes the instances that later operations go to.
func (d *Driver) SetBases(bases []string) { d.bases.Store(&bases) }

// Operation is one business operation.
type Operation struct {
	ID string
	// Group and LaterGroup stand for {group} in the first step and in the others.
	Group, LaterGroup string
	// FirstOnly leaves out all later steps.
	FirstOnly bool
	// Aim, if set, is asked after the first step. If it gives a time, the second
	// step is taken at that time, whatever its share and pause.
	Aim func(id string) (time.Time, bool)
	// Named, which a step that captures needs, is given ID and the id that the
	// service made. It returns the ID from then on.
	Named func(key, id string) (string, error)
}

// Do takes the first step of one operation and those later ones that takes picks,
// each after its shortest pause. A step that only a share of operations take
// may be refused; any other failure ends it. No request is sent twice. It
// returns the operation's id, which the service may have made.
func (d *Driver) Do(ctx context.Context, o Operation, takes func(step int) bool) (id string, err error) {
	op := d.newOperation(0, o)
	for op.step = 0; op.step < len(d.steps); op.step++ {
		step := &d.steps[op.step]
		if op.step > 0 && !takes(op.step) {
			continue
		}
		if pause.For(ctx, step.After[0]) != nil {
			return op.ID, errInterrupted
		}
		if err := op.send(ctx); err != nil && (step.Share == 0 || step.Share == 1) {
			return op.ID, err
		}
	}
	return op.ID, nil
}

// operation is a cursor over the steps that one operation takes. Its index and
// the seed choose its instance, steps and pauses.
type operation struct {
	Operation
	driver *Driver
	base   string
	random rand.PCG
	step   int
	pause  time.Duration // before step
}

func (d *Driver) newOperation(index int, o Operation) *operation {
	bases := *d.bases.Load()
	op := &operation{Operation: o, driver: d, base: bases[index%len(bases)], step: -1}
	op.random.Seed(d.seed, uint64(index))
	return op
}

// advance moves to the next step that the operation takes, if there is one.
func (op *operation) advance() bool {
	if op.step == 0 && op.FirstOnly {
		return false
	}
	if op.step == 0 && op.Aim != nil && len(op.driver.steps) > 1 {
		if at, ok := op.Aim(op.ID); ok {
			op.step, op.pause = 1, time.Until(at)
			return true
		}
	}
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

// fill puts the operation's values, as spell writes them, in place of placeholders.
func (op *operation) fill(text string, spell func(string) string) string {
	group := op.Group
	if op.step > 0 {
		group = op.LaterGroup
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "{group}", spell(group)), "{id}", spell(op.ID))
}

func (op *operation) send(ctx context.Context) error {
	d := op.driver
	err := d.steps[op.step].send(ctx, op)
	if err != nil && len(d.steps) > 1 {
		return fmt.Errorf("step %d: %w", op.step+1, err)
	}
	return err
}
