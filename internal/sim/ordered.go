package sim

import (
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/targets"
)

const (
	queueCount = 4
	gapLimit   = time.Minute // then reconciliation gives the missing version up
)

// ordered is the state of the two topics that carry versions.
type ordered struct {
	sent   map[writer]uint64
	turn   uint32
	queues [queueCount][]*delivery // the head of each is being consumed

	buffer   targets.OrderingBuffer // in the service's memory
	buffered map[slot]*delivery
	next     map[string]uint64 // by entity, in the database
}

// writer is one region's copy of an entity. Each counts versions by itself.
type writer struct {
	entity string
	region int
}

type slot struct {
	entity  string
	version uint64
}

// sendVersion sends an entity's next version through an outbox.
func (w *world) sendVersion(step *Step) {
	if w.ordered.sent == nil {
		w.ordered.sent = map[writer]uint64{}
		w.ordered.next = map[string]uint64{}
	}
	by := writer{step.ID, max(step.Region, 1)}
	w.ordered.sent[by]++
	m := &message{topic: EventsTopic, plan: step.Plan, entity: step.ID, group: step.ID, version: w.ordered.sent[by]}
	m.id = step.ID + "/" + strconv.FormatUint(m.version, 10)
	if by.region > 1 {
		m.id += "@" + strconv.Itoa(by.region)
	}
	m.digest = m.id
	if step.Group != "" {
		m.group = step.Group
	}
	if step.Unversioned {
		m.version, m.digest = 0, ""
	}
	if step.Verb == Update {
		m.topic = UpdatesTopic
	}
	w.after(step.Late, func() {
		w.once(noService|noBroker, func() {
			send := m.event(history.Send, "")
			send.Producer = "region-" + strconv.Itoa(by.region)
			w.emit(send)
			switch {
			case m.topic == EventsTopic:
				w.enqueue(w.publish(m, projectionGroup, w.applyOnce))
			case w.service.Mistake == NoBuffer:
				w.consume(w.publish(m, projectionGroup, w.applyOnce))
			default:
				w.consume(w.publish(m, projectionGroup, w.offer))
			}
		})
	})
}

// enqueue is the orderly consumer: one message of a queue at a time, and a
// retry blocks the queue.
func (w *world) enqueue(d *delivery) {
	if w.service.Mistake == ThreadPool {
		w.consume(d)
		return
	}
	index := crc32.ChecksumIEEE([]byte(d.group))
	if w.service.Mistake == NoSelector {
		w.ordered.turn++
		index = w.ordered.turn
	}
	queue := &w.ordered.queues[index%queueCount]
	d.done = func() {
		if *queue = (*queue)[1:]; len(*queue) > 0 {
			w.consume((*queue)[0])
		}
	}
	if *queue = append(*queue, d); len(*queue) == 1 {
		w.consume(d)
	}
}

// offer is the consumer behind an ordering buffer. It acknowledges nothing
// that is only in memory.
func (w *world) offer(d *delivery) {
	w.transact(d, w.applyTime(d.message), func() {
		s := &w.ordered
		if s.buffer == nil {
			s.buffer = targets.NewOrderingBuffer(targets.Limits{PerGroup: 3, Total: 1024, Remember: 2, Wait: gapLimit.Milliseconds()})
			s.buffered = map[slot]*delivery{}
		}
		// applyBuffered deals with a failed apply, so the errors are of no use here.
		_ = s.buffer.Advance(d.entity, s.next[d.entity], w.applyBuffered)
		at := slot{d.entity, d.version}
		s.buffered[at] = d
		outcome, _ := s.buffer.Offer(targets.Event{Group: d.entity, Version: d.version}, w.millis(), w.applyBuffered)
		switch outcome {
		case targets.Applied:
		case targets.Rejected:
			delete(s.buffered, at)
		case targets.Buffered:
			w.note(d.id, "waits in the ordering buffer")
			w.resume(w.process.life, gapLimit, noMySQL, w.reconcile)
		case targets.Full:
			delete(s.buffered, at)
			w.retry(d)
		default:
			delete(s.buffered, at)
			w.acknowledge(d)
		}
	})
}

func (w *world) applyBuffered(e targets.Event) error {
	at := slot{e.Group, e.Version}
	d := w.ordered.buffered[at]
	if err := w.apply(d); err != nil {
		w.retry(d)
		return err
	}
	delete(w.ordered.buffered, at)
	w.ordered.next[e.Group] = e.Version + 1
	w.acknowledge(d)
	return nil
}

// reconcile gives up the versions that others have waited too long for.
func (w *world) reconcile(alive bool) {
	for s := &w.ordered; alive; {
		gaps := s.buffer.Overdue(w.millis())
		if len(gaps) == 0 {
			return
		}
		for _, gap := range gaps {
			if s.buffered[slot{gap.Group, gap.Missing}] == nil {
				w.emit(history.Event{
					Kind: history.Skip, Topic: UpdatesTopic, Consumer: projectionGroup,
					Group: gap.Group, Entity: gap.Group, Version: gap.Missing,
				})
				s.next[gap.Group] = gap.Missing + 1
			}
			_ = s.buffer.Advance(gap.Group, s.next[gap.Group], w.applyBuffered) // as in offer
		}
	}
}

// loseBuffer empties the service's memory. The broker sends again what was not acknowledged.
func (w *world) loseBuffer() {
	var waiting []*delivery
	for _, d := range w.ordered.buffered {
		waiting = append(waiting, d)
	}
	w.ordered.buffer, w.ordered.buffered = nil, nil
	if w.service.Mistake == AckBuffered {
		return
	}
	slices.SortFunc(waiting, func(a, b *delivery) int { return strings.Compare(a.id, b.id) })
	for _, d := range waiting {
		w.consume(d)
	}
}
