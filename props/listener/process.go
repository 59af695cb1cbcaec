package listener

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/checkback/checkback/internal/sqltap"
	"github.com/checkback/checkback/props/internal/suite"
)

// event is something that a goroutine of the process saw. The world runs it.
type event func(*world)

// process is one life of the service, behind a tap of its own.
type process struct {
	Service
	tap    *sqltap.Tap
	orders []*order // only for their ids and channels
	events chan event
	ctx    context.Context // ends when the process is killed
	cancel context.CancelFunc

	mu       sync.Mutex
	fates    map[string]fate // by id, from the half until the fault has struck
	checking *checkFault     // while set, statements are taken for the check-back's
}

// checkFault is the trouble of the check-back in progress.
type checkFault struct {
	trouble trouble
	queries int
	resume  chan struct{} // closed to let an overtaken check-back go on
}

func (b *bench) startProcess(orders []*order) (*process, error) {
	p := &process{orders: orders, events: make(chan event, 64), fates: map[string]fate{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	var err error
	p.tap, err = sqltap.Listen(sqltap.Config{Upstream: b.dsn.Addr, Tables: []string{b.Table}, FindIDs: p.findIDs, Decide: p.decide})
	if err != nil {
		return nil, err
	}
	dsn := b.dsn.Clone()
	dsn.Addr = p.tap.Addr()
	service, err := b.Start(dsn.FormatDSN())
	if err == nil {
		if p.Service = service; service.Listener == nil || service.Send == nil {
			err = errors.New("its Service lacks Listener or Send")
		}
	}
	if err != nil {
		p.kill()
		return nil, fmt.Errorf("calling Config.Start: %w", err)
	}
	return p, nil
}

// kill cuts the process off, as kill -9 would: MySQL rolls back what was open,
// and nothing that it says from now on is heard.
func (p *process) kill() {
	p.tap.Close() // first, so that the process cannot tidy up
	p.cancel()
	if p.Stop != nil {
		p.Stop()
	}
}

func (p *process) report(e event) {
	select {
	case p.events <- e:
	case <-p.ctx.Done():
	}
}

// call runs the user's code on a goroutine, and reports what it returns.
func (p *process) call(what string, code func() event) {
	go func() {
		result := event(func(w *world) { w.broke(suite.NoPanic, "%s ended its goroutine, as t.Fatal does", what) })
		defer func() {
			if cause := recover(); cause != nil {
				stack := debug.Stack()
				result = func(w *world) { w.broke(suite.NoPanic, "%s panicked: %v\n%s", what, cause, stack) }
			}
			p.report(result)
		}()
		result = code()
	}()
}

// findIDs knows an order by its id and by its message's.
func (p *process) findIDs(statement []byte) (ids []string) {
	for _, o := range p.orders {
		if bytes.Contains(statement, []byte(o.id)) || bytes.Contains(statement, []byte(o.uniqueKey)) {
			ids = append(ids, o.id)
		}
	}
	return ids
}

func (p *process) arm(o *order, f fate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fates[o.id] = f
}

func (p *process) setChecking(f *checkFault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checking = f
}

// decide chooses the faults. If it takes a check-back's statement for the
// transaction's, or the reverse, the case tests something else than it meant
// to, but is judged as soundly: only on the answers and on what MySQL holds.
func (p *process) decide(s sqltap.Step) sqltap.Action {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.checking != nil {
		return p.troubleCheck(s)
	}
	for _, o := range p.orders {
		f, armed := p.fates[o.id]
		switch {
		case !armed:
		case f == writeFails && s.Table != "" && slices.Contains(s.IDs, o.id):
			delete(p.fates, o.id)
			return sqltap.Action{Fail: true}
		case s.Commit && slices.ContainsFunc(s.Writes, func(w sqltap.Write) bool { return w.ID == o.id }):
			delete(p.fates, o.id)
			go p.report(func(w *world) { w.reachedCommit(o) })
			return sqltap.Action{Wait: o.mayCommit, Fail: f == commitFails, LoseReply: f == replyLost}
		}
	}
	return sqltap.Action{}
}

func (p *process) troubleCheck(s sqltap.Step) sqltap.Action {
	f := p.checking
	if len(s.IDs) == 0 {
		return sqltap.Action{}
	}
	f.queries++
	if f.trouble == overtaken && f.queries == 2 {
		p.checking = nil
		go p.report(func(w *world) { w.paused = f })
		return sqltap.Action{Wait: f.resume}
	}
	return sqltap.Action{Fail: f.trouble == queriesFail || f.trouble == laterQueriesFail && f.queries > 1}
}
