package ledger

import (
	"time"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/oracles/history"
)

// rounding is how far short of the declared delay a timer may be set: services
// often keep an expiry in whole seconds.
const rounding = time.Second

// schedule returns when a delayed message is due: as the message says, unless
// that falls short of the delay that the target declares.
func (l *Ledger) schedule(msg *message, m *remoting.Message) (history.Time, bool) {
	due, timer := m.Due(time.Now(), l.Levels)
	l.usedTimers = l.usedTimers || timer
	if timer && l.NoTimers {
		return 0, false // the run is refused, and the service is not to blame
	}
	if delay := l.Messages[msg.spec].Delay; delay > 0 && due.Before(msg.op.planned.Add(delay-rounding)) {
		due = msg.op.planned.Add(delay)
	}
	if msg.due.IsZero() || due.Before(msg.due) {
		msg.due = due
	}
	return history.At(due), true
}

// Expiry is how long after its start an order may be closed, by the shortest
// delay that the target declares, or 0 if it declares none.
func (l *Ledger) Expiry() (expiry time.Duration) {
	for _, spec := range l.Messages {
		if delay := max(spec.Delay-rounding, time.Millisecond); spec.Delay > 0 && (expiry == 0 || delay < expiry) {
			expiry = delay
		}
	}
	return expiry
}

// UsedTimers reports whether a delayed message was a timer message.
func (l *Ledger) UsedTimers() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usedTimers
}

// Due returns when an operation's first delayed message is due, if one has been sent.
func (l *Ledger) Due(id string) (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for m := range l.ops[id].all() {
		if !m.due.IsZero() {
			return m.due, true
		}
	}
	return time.Time{}, false
}
