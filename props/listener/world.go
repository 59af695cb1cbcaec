package listener

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/checkback/checkback/props/internal/suite"
)

const (
	// blockedAfter is how long a call may take, while a lock could be in its
	// way, before the steps go on without it.
	blockedAfter = 200 * time.Millisecond
	// hangsAfter is how long it may take when none could.
	hangsAfter      = 20 * time.Second
	defaultPatience = 3 * time.Second
	tick            = 10 * time.Millisecond

	// A late check-back is the last under the broker's default timers.
	lastCheck = 15
	lateAge   = 8 * time.Minute
)

// What a case can cover.
const (
	coverBefore    = "a check-back before the transaction"
	coverDuring    = "a check-back while COMMIT is held"
	coverAfter     = "a check-back after the transaction"
	coverErrors    = "a check-back with database errors"
	coverOvertaken = "a transaction that ends between a check-back's queries"
	coverWaited    = "a check-back that waited on an open transaction"
	coverRestart   = "a restart with a transaction unfinished"
	coverInDoubt   = "a COMMIT that fails or whose reply is lost"
)

var covers = []string{coverBefore, coverDuring, coverAfter, coverErrors, coverOvertaken, coverWaited, coverRestart, coverInDoubt}

// witness is the part of *suite.Case that a world uses.
type witness interface {
	Progress()
	CoverIf(reached bool, label string)
	Logf(format string, args ...any)
}

type silent struct{}

func (silent) Progress()            {}
func (silent) CoverIf(bool, string) {}
func (silent) Logf(string, ...any)  {}

// world is one case. It belongs to the goroutine that plays the steps.
type world struct {
	*bench
	witness
	process *process // nil between lives
	orders  []*order
	fates   map[*order]fate
	// asking is set while a check-back is unanswered. Like the client, the
	// suite asks one at a time.
	asking  bool
	paused  *checkFault
	decided bool // whether the last check-back got commit or rollback
	broken  *suite.Violation
}

func (b *bench) newWorld(c witness) *world {
	w := &world{bench: b, witness: c, fates: map[*order]fate{}}
	for i := range orderCount {
		w.orders = append(w.orders, newOrder(orderName(i)))
	}
	return w
}

func (b *bench) play(plan suite.Plan[struct{}, step], c *suite.Case) *suite.Violation {
	w := b.newWorld(c)
	defer w.kill()
	w.start()
	for _, s := range plan.Steps {
		w.take(s)
	}
	w.settle()
	return w.broken
}

func (w *world) take(s step) {
	if w.broken != nil {
		return
	}
	w.Progress()
	switch o := w.orders[s.order]; s.action {
	case send:
		w.send(o, s.fate)
	case begin:
		w.begin(o)
	case commit:
		w.commit(o)
	case check:
		w.check(o, s.trouble, s.late)
	case restart:
		w.CoverIf(slices.ContainsFunc(w.orders, (*order).unfinished), coverRestart)
		w.Logf("the process is killed and started again")
		w.kill()
		w.start()
	}
}

func (w *world) start() {
	var err error
	if w.process, err = w.startProcess(w.orders); err != nil {
		w.broke(canRun, "%v", err)
	}
}

func (w *world) kill() {
	if w.process == nil {
		return
	}
	w.process.kill()
	w.process, w.asking = nil, false
	for _, o := range w.orders {
		if o.stage != unsent {
			o.stage = over
		}
	}
}

func (w *world) send(o *order, f fate) {
	if o.stage != unsent {
		return
	}
	o.stage, w.fates[o] = running, f
	p := w.process
	p.call("Send", func() event {
		err := p.Send(p.ctx, &producer{process: p, order: o}, o.id)
		return func(*world) { o.stage, o.err = over, err }
	})
	w.await("Send", o, o.resting)
}

func (w *world) stored(o *order, h *half) {
	o.stage, o.half = atHalf, h
	w.process.arm(o, w.fates[o])
	w.Logf("%s (%s): its half is stored", o.name, o.id)
}

func (w *world) begin(o *order) {
	if o.stage != atHalf {
		return
	}
	o.stage = running
	w.Logf("%s: its transaction begins", o.name)
	o.letBegin()
	w.await("Send", o, o.resting)
}

func (w *world) reachedCommit(o *order) {
	if o.stage == running {
		o.stage = atCommit
	}
}

func (w *world) commit(o *order) {
	if w.begin(o); o.stage != atCommit {
		return
	}
	w.CoverIf(w.fates[o] == commitFails || w.fates[o] == replyLost, coverInDoubt)
	o.stage = running
	w.Logf("%s: its COMMIT is let through%s", o.name, fates[w.fates[o]])
	o.letCommit()
	w.await("Send", o, func() bool { return o.stage == over })
}

func (w *world) check(o *order, t trouble, late bool) {
	if o.half == nil || w.asking {
		return
	}
	w.CoverIf(o.stage == atHalf, coverBefore)
	w.CoverIf(o.stage == atCommit, coverDuring)
	w.CoverIf(o.stage == over, coverAfter)
	w.CoverIf(t != untroubled && t != overtaken, coverErrors)

	o.checks++
	n, age := o.checks, time.Duration(0)
	if late {
		n, age = max(n, lastCheck), lateAge
	}
	p, msg := w.process, o.half.checkBack(n, age)
	fault := &checkFault{trouble: t, resume: make(chan struct{})}
	p.setChecking(fault)
	defer p.setChecking(nil)
	if t == databaseDown {
		p.tap.Refuse(true)
		defer p.tap.Refuse(false)
	}
	w.asking, w.decided = true, false
	who := fmt.Sprintf("check-back %d", o.checks)
	p.call("CheckLocalTransaction", func() event {
		state := p.Listener.CheckLocalTransaction(msg)
		return func(w *world) { w.asking, w.decided = false, w.judge(o, who, state) }
	})

	answered := func() bool { return !w.asking }
	if t != untroubled && t != overtaken { // it may retry until the trouble ends
		w.within(blockedAfter, answered)
		return
	}
	w.await("CheckLocalTransaction", nil, func() bool { return answered() || w.paused == fault })
	if w.paused == fault {
		w.CoverIf(o.unfinished(), coverOvertaken)
		w.commit(o)
	}
	close(fault.resume)
	if w.paused == fault {
		w.await("CheckLocalTransaction", nil, answered)
	}
	w.CoverIf(w.asking, coverWaited)
}

// settle lets every transaction end, and then checks back on every half until
// it is decided: the producer's own decision can always be lost.
func (w *world) settle() {
	for i := range w.orders {
		w.take(step{action: commit, order: i})
	}
	for _, o := range w.orders {
		o.letBegin()
		o.letCommit()
	}
	if !w.within(hangsAfter, func() bool { return !w.asking && !slices.ContainsFunc(w.orders, (*order).unfinished) }) {
		w.broke(suite.NoHang, "with nothing held, Send or CheckLocalTransaction has not returned after %v", hangsAfter)
	}
	for _, o := range w.orders {
		if o.half != nil && w.broken == nil {
			w.askUntilDecided(o)
		}
	}
	for _, o := range w.orders {
		w.judgeRollback(o)
	}
}

func (w *world) askUntilDecided(o *order) {
	patience := cmp.Or(w.Patience, defaultPatience)
	w.check(o, untroubled, false)
	// Only the pauses count, so a busy machine does not use up the patience.
	for waited, pause := time.Duration(0), tick; !w.decided && w.broken == nil; waited, pause = waited+pause, 2*pause {
		if waited >= patience {
			w.neverDecided(o, patience)
			return
		}
		pause = min(pause, patience-waited)
		w.within(pause, func() bool { return false })
		w.check(o, untroubled, true)
	}
}

// await waits for a call, of the given order if it is a Send. If a lock may be
// in its way, it waits briefly and leaves the call to end later.
func (w *world) await(call string, own *order, done func() bool) {
	mayLock := func(o *order) bool { return o != own && o.unfinished() }
	if own != nil && w.asking || slices.ContainsFunc(w.orders, mayLock) {
		w.within(blockedAfter, done)
	} else if !w.within(hangsAfter, done) {
		w.broke(suite.NoHang, "%s has not returned after %v", call, hangsAfter)
	}
}

// within runs the process's events until done, and reports whether that came
// in time. It counts ticks, so time in which the whole test stood still is free.
func (w *world) within(limit time.Duration, done func() bool) bool {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for w.broken == nil && !done() {
		if limit <= 0 {
			return false
		}
		select {
		case e := <-w.process.events:
			e(w)
		case <-ticker.C:
			limit -= tick
		}
		w.Progress()
	}
	return true
}
