package sim

import (
	"errors"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
)

const (
	slowApply   = 500 * time.Millisecond
	retryPause  = time.Second // doubles with each failure
	maxFailures = 16          // then the message is a dead letter
)

var errApply = errors.New("simulated failure of the consumer's COMMIT")

// delivery is one entry of a topic on its way through a consumer.
type delivery struct {
	*message
	consumer string
	handle   func(*delivery) // ends in acknowledge or retry
	done     func()          // if not nil, called when the queue can move on
	failures int
}

// ack is a delivery whose offset may not be on disk yet.
type ack struct {
	at history.Time
	*delivery
}

// publish makes a message visible, which the observer sees at once.
func (w *world) publish(m *message, consumer string, handle func(*delivery)) *delivery {
	w.emit(m.event(history.Deliver, ""))
	return &delivery{message: m, consumer: consumer, handle: handle}
}

func (w *world) publishOrder(o *order) {
	w.consume(w.publish(&o.message, pointsGroup, w.applyOnce))
}

func (w *world) consume(d *delivery) {
	w.after(w.hop(), func() {
		w.once(noService|noBroker, func() {
			w.emit(d.event(history.Deliver, d.consumer))
			d.handle(d)
		})
	})
}

// transact runs commit at the end of a consumer's transaction, or sees to it
// that the message comes again.
func (w *world) transact(d *delivery, takes time.Duration, commit func()) {
	w.resume(w.process.life, takes+w.hop(), mysqlStalled, func(alive bool) {
		switch {
		case !alive:
			w.consume(d)
		case w.during(mysqlDown):
			w.retry(d)
		default:
			commit()
		}
	})
}

func (w *world) applyTime(m *message) time.Duration {
	if w.fires(m, faults.SlowApply) {
		return slowApply
	}
	return 0
}

// applyOnce commits the effect together with a row in the inbox.
func (w *world) applyOnce(d *delivery) {
	seenAtFirst := d.applied
	w.transact(d, w.applyTime(d.message), func() {
		duplicate := d.applied && w.service.Mistake != NoDedupe
		if w.service.Mistake == CheckThenInsert {
			duplicate = seenAtFirst
		}
		if !duplicate && w.apply(d) != nil {
			w.retry(d)
			return
		}
		w.acknowledge(d)
	})
}

func (w *world) apply(d *delivery) error {
	if w.fires(d.message, faults.FailApply) {
		d.applied = d.applied || w.service.Mistake == InboxFirst
		return errApply
	}
	d.applied = true
	w.emit(d.event(history.Apply, d.consumer))
	return nil
}

func (w *world) retry(d *delivery) {
	switch {
	case w.service.Mistake == AckOnError, w.service.Mistake == RetryLater && d.topic == EventsTopic:
		w.note(d.id, "the handler fails, and the consumer moves on")
		w.acknowledge(d)
	case d.failures == maxFailures:
		w.note(d.id, "the handler fails for the last time: a dead letter")
		d.moveOn()
	default:
		w.note(d.id, "the handler fails; the message will come again")
		w.after(retryPause<<d.failures, func() { w.once(noMySQL, func() { w.consume(d) }) })
		d.failures++
	}
}

func (w *world) acknowledge(d *delivery) {
	if len(w.acked) > 0 && nextTick(w.acked[0].at, offsetFlush) <= w.now {
		w.acked = w.acked[:0]
	}
	w.acked = append(w.acked, ack{w.now, d})
	d.moveOn()
	if w.fires(d.message, faults.Redeliver) {
		w.redeliver(d)
	}
}

func (d *delivery) moveOn() { letGo(&d.done) }

func (w *world) redeliver(d *delivery) {
	again := &delivery{message: d.message, consumer: d.consumer, handle: d.handle}
	if d.topic == EventsTopic {
		w.enqueue(again)
		return
	}
	w.consume(again)
}

// redeliverRecent rewinds the consumers to the offsets on disk.
func (w *world) redeliverRecent() {
	for _, a := range w.acked {
		if nextTick(a.at, offsetFlush) > w.now {
			w.redeliver(a.delivery)
		}
	}
	w.acked = nil
}
