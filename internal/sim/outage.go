package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/checkback/checkback/internal/faults"
	"github.com/checkback/checkback/oracles/history"
)

// trouble is a set of outages.
type trouble uint16

const (
	serviceKilled trouble = 1 << iota
	servicePaused
	brokerKilled
	brokerPaused
	brokerCut
	brokerPartitioned
	checksPaused
	mysqlKilled
	mysqlRefused
	mysqlStalled
	replicaLagging

	noService    = serviceKilled | servicePaused
	disconnected = serviceKilled | brokerKilled | brokerCut
	framesLost   = brokerKilled | brokerCut | brokerPartitioned
	noBroker     = framesLost | brokerPaused
	mysqlDown    = mysqlKilled | mysqlRefused
	noMySQL      = mysqlDown | mysqlStalled
)

var troubleOf = map[faults.Outage]trouble{
	faults.KillService:     serviceKilled,
	faults.PauseService:    servicePaused,
	faults.KillBroker:      brokerKilled,
	faults.PauseBroker:     brokerPaused,
	faults.CutBroker:       brokerCut,
	faults.PartitionBroker: brokerPartitioned,
	faults.PauseChecks:     checksPaused,
	faults.KillMySQL:       mysqlKilled,
	faults.RefuseMySQL:     mysqlRefused,
	faults.StallMySQL:      mysqlStalled,
	faults.LagReplica:      replicaLagging,
}

// Outages lists those that the model has.
func Outages() []faults.Outage { return slices.Sorted(maps.Keys(troubleOf)) }

type outages struct {
	current trouble
	until   map[trouble]history.Time
	waiting []waiter
}

type waiter struct {
	blocked trouble
	run     func()
}

func (w *world) during(t trouble) bool { return w.outages.current&t != 0 }

// once runs f as soon as none of the outages lasts, which may be at once.
// Waiters run in the order they came.
func (w *world) once(over trouble, f func()) {
	if w.during(over) {
		w.outages.waiting = append(w.outages.waiting, waiter{over, f})
		return
	}
	f()
}

// startOutage begins an outage, or prolongs one of the same kind.
func (w *world) startOutage(name faults.Outage, length time.Duration) {
	t, end := troubleOf[name], w.now.Add(length)
	if w.outages.until == nil {
		w.outages.until = map[trouble]history.Time{}
	}
	w.outages.until[t] = max(w.outages.until[t], end)
	w.at(end, func() {
		if w.during(t) && w.now >= w.outages.until[t] {
			w.endOutage(name)
		}
	})
	if w.during(t) {
		return
	}
	w.outages.current |= t
	w.emit(history.Event{Kind: history.Fault, Name: string(name), On: true})
	if t&disconnected != 0 {
		w.register(false)
	}
	if t&(serviceKilled|mysqlDown) != 0 {
		w.rollBackOpen()
	}
	if t == serviceKilled {
		w.process.life++
		w.loseBuffer()
	}
	if t == brokerKilled {
		w.crashBroker()
	}
	if t&(serviceKilled|brokerKilled) != 0 {
		w.redeliverRecent()
	}
}

func (w *world) endOutage(name faults.Outage) {
	t := troubleOf[name]
	w.outages.current &^= t
	w.emit(history.Event{Kind: history.Fault, Name: string(name)})
	if t == replicaLagging {
		w.catchUpReplica()
	}
	if !w.during(disconnected) && w.service.Mistake != IdleProducer {
		w.register(true)
	}
	waiting := w.outages.waiting
	w.outages.waiting = nil
	for _, next := range waiting {
		w.once(next.blocked, next.run)
	}
}

// process is the service as the operating system sees it. Its instances are
// killed and paused together.
type process struct {
	life       int // how often it was killed
	registered bool
}

func (w *world) register(on bool) {
	if w.process.registered != on {
		w.process.registered = on
		w.emit(history.Event{Kind: history.Registered, Name: producerGroup, On: on})
	}
}

// resume continues a task of the service after a delay, and after the given
// outages. The task began in the given life; if that has ended, it gets false.
func (w *world) resume(life int, delay time.Duration, blocked trouble, task func(alive bool)) {
	w.after(delay, func() {
		w.once(blocked|servicePaused, func() { task(life == w.process.life) })
	})
}
