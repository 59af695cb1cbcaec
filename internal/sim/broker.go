package sim

import (
	"time"

	"github.com/checkback/checkback/oracles/history"
)

const (
	scanSleep      = time.Second     // a round waits this long after it has read the last op
	offsetFlush    = 5 * time.Second // cursors and consumer offsets reach the disk this often
	timerPrecision = time.Second
)

// half is one stored half message. A retried send makes a second one.
type half struct {
	order *order
	name  string
	born  history.Time
}

// halfCopy is an entry of the half queue. Each check-back appends a new copy,
// and a decision retires only the copy that it names.
type halfCopy struct {
	*half
	stored  history.Time
	checks  int
	retired history.Time // when its op leaves the batch buffer; 0 if it has none
}

// broker follows the transaction check loop of RocketMQ 5.3.
type broker struct {
	queue     []*halfCopy
	cursor    int
	saved     int // the cursor on disk
	moved     history.Time
	nextRound history.Time
	scanning  bool // a round is running or scheduled
	lastOp    history.Time
	opsRead   history.Time
	turn      int // picks the instance that gets a check-back
}

func (w *world) appendCopy(h *half, checks int) *halfCopy {
	c := &halfCopy{half: h, stored: w.now, checks: checks}
	w.broker.queue = append(w.broker.queue, c)
	w.scheduleRound()
	return c
}

// scheduleRound skips the rounds that would have found the queue empty.
func (w *world) scheduleRound() {
	b := &w.broker
	if b.scanning || b.cursor == len(b.queue) {
		return
	}
	if b.nextRound < w.now {
		b.nextRound += nextTick(w.now-b.nextRound, w.script.Interval)
	}
	b.scanning = true
	w.at(b.nextRound, func() {
		w.once(brokerKilled|brokerPaused|checksPaused, func() {
			freshOps := b.lastOp > b.opsRead || w.otherTraffic()
			b.opsRead = w.now
			w.scan(w.now, freshOps)
		})
	})
}

// scan runs a round that read the ops at start, and sees none written since.
func (w *world) scan(start history.Time, sleepFirst bool) {
	b := &w.broker
	for b.cursor < len(b.queue) {
		switch c := b.queue[b.cursor]; {
		case c.retired != 0 && c.retired <= start:
		case c.checks >= w.script.CheckMax:
			w.emit(c.event(history.Discard))
			w.release(c.order)
		case c.stored >= start, w.now.Sub(c.born) <= w.script.Timeout, w.behindYoungHalf(c):
			w.endRound()
			return
		case sleepFirst:
			w.after(scanSleep, func() {
				w.once(brokerKilled|brokerPaused, func() { w.scan(start, false) })
			})
			return
		default:
			// The count rises whether or not anybody is there to be asked.
			w.sendCheck(w.appendCopy(c.half, c.checks+1))
		}
		b.flushCursor(w.now)
		b.cursor++
	}
	w.endRound()
}

// behindYoungHalf draws whether other traffic put an undecided half ahead of c.
// Until that one is old enough to check, it ends every round.
func (w *world) behindYoungHalf(c *halfCopy) bool {
	return w.now.Sub(c.stored) < w.script.Timeout && w.otherTraffic()
}

func (w *world) endRound() {
	w.broker.scanning = false
	w.broker.nextRound = w.now.Add(w.script.Interval + w.hop())
	w.scheduleRound()
}

// flushCursor accounts for the periodic flushes since it was last called.
func (b *broker) flushCursor(now history.Time) {
	if nextTick(b.moved, offsetFlush) <= now {
		b.saved = b.cursor
	}
	b.moved = now
}

// crashBroker loses the ops in the batch buffer and rewinds the scan.
func (w *world) crashBroker() {
	b := &w.broker
	b.flushCursor(w.now)
	b.cursor = b.saved
	for _, c := range b.queue[b.cursor:] {
		if c.retired > w.now {
			c.retired = 0
		}
	}
	w.scheduleRound()
}

// endTransaction keeps no state: every commit publishes, even after a rollback,
// another commit or a discard.
func (w *world) endTransaction(c *halfCopy, d history.Decision) {
	if d == history.Unknown {
		return
	}
	if d == history.Commit {
		w.publishOrder(c.order)
	}
	w.broker.lastOp = nextTick(w.now, w.script.OpBatch)
	if c.retired == 0 {
		c.retired = w.broker.lastOp
	}
}

// fireAt releases a timer message once the slot of its due time has passed.
func (w *world) fireAt(due history.Time, release func()) {
	w.at(nextTick(due-1, timerPrecision).Add(w.hop()), func() { w.once(brokerKilled|brokerPaused, release) })
}

func (h *half) event(kind history.Kind) history.Event {
	return history.Event{Kind: kind, Topic: OrdersTopic, ID: h.order.id, Half: h.name}
}
