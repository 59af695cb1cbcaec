package observer

import (
	"strconv"

	"github.com/checkback/checkback/internal/remoting"
)

const propImmunity = "CHECK_IMMUNITY_TIME_IN_SECONDS"

// OnCheck has a shard told of each check-back of the run, whichever tap it
// passes: the broker copies a half to the end of its queue before it checks it.
func (o *Observer) OnCheck(tell func(id string, n int)) { o.onCheck.Store(&tell) }

func (o *Observer) tellOfCheck(m *remoting.Message) {
	tell := o.onCheck.Load()
	if tell == nil || m.Checks() == 0 {
		return
	}
	// The broker also copies a half that is still immune, or has no producer to ask.
	immunity, _ := strconv.ParseInt(m.Properties.Get(propImmunity), 10, 32)
	if (immunity > 0 && m.StoredAt-m.Born < 1000*immunity) || o.Unregistered() != "" {
		return
	}
	if id := o.ledger.HalfID(m); id != "" {
		(*tell)(id, m.Checks())
	}
}
