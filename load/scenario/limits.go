package scenario

import (
	"fmt"
	"math"
	"time"

	"github.com/checkback/checkback/internal/faults"
)

const (
	minRate        = 0.01
	maxRate        = 100_000
	minDuration    = 100 * time.Millisecond
	maxDuration    = 24 * time.Hour
	maxOperations  = 10_000_000
	maxInstances   = 32
	maxInterleaved = 5
	maxEach        = 100
	maxBurst       = 1_000_000
	maxOutages     = 1000
)

// operations is how many operations start within d. It is at least one.
func operations(rate float64, d time.Duration) int {
	return max(1, int(math.Ceil(rate*d.Seconds()-1e-6)))
}

func (sc *Scenario) checkLoad() error {
	if valid := sc.Rate >= minRate && sc.Rate <= maxRate; !valid {
		return fmt.Errorf("want a rate of %v to %d operations a second, found %v", minRate, maxRate, sc.Rate)
	}
	if sc.Duration < minDuration || sc.Duration > maxDuration {
		return fmt.Errorf("want a duration of %v to %v, found %v", minDuration, maxDuration, sc.Duration)
	}
	if n := operations(sc.Rate, sc.Duration); n > maxOperations {
		return fmt.Errorf("%v a second for %v is %d operations, over the limit of %d", sc.Rate, sc.Duration, n, maxOperations)
	}
	return nil
}

// End is when the outage ends, from the start of the load.
func (o Outage) End() time.Duration { return o.At + o.For }

func (o Outage) String() string { return fmt.Sprintf("%s at %v for %v", o.Name, o.At, o.For) }

// Component names what an outage acts on. Two outages of one cannot overlap.
func (o Outage) Component() string {
	switch o.Name {
	case faults.KillService, faults.PauseService, faults.AddInstance:
		return "the service"
	case faults.KillMySQL, faults.RefuseMySQL, faults.StallMySQL:
		return "MySQL"
	case faults.LagReplica:
		return "the replica"
	default:
		return "the broker"
	}
}

// checkOutages returns the first outage that cannot be run, and why.
func (sc *Scenario) checkOutages() (int, error) {
	latest := map[string]Outage{}
	for i, o := range sc.Outages {
		if o.At > sc.Duration {
			return i, fmt.Errorf("%v would begin after the load ends at %v", o, sc.Duration)
		}
		if before, ok := latest[o.Component()]; ok && o.At < before.End() {
			return i, fmt.Errorf("%v overlaps %v, and both act on %s; move them apart", o, before, o.Component())
		}
		latest[o.Component()] = o
	}
	if sc.Revive {
		return 0, nil
	}
	return sc.checkBudget()
}

// checkBudget refuses outages after which the broker would have discarded halves
// that no service could have saved. Outages add up unless a half could be
// checked between them.
func (sc *Scenario) checkBudget() (int, error) {
	b := sc.Broker
	budget := float64(b.CheckMax) * b.CheckInterval.Seconds()
	var spent, end time.Duration
	var first Outage
	for i, o := range sc.Outages {
		if info, err := faults.ParseOutage(string(o.Name)); err != nil || !info.SpendsChecks {
			continue
		}
		if spent == 0 || o.At >= end+b.Chance() {
			spent, first = 0, o
		}
		spent += max(0, o.End()-max(end, o.At))
		end = max(end, o.End())
		if spent.Seconds() >= budget {
			return i, fmt.Errorf("from %s at %v, the service cannot answer check-backs for %v, and the broker may discard a half "+
				"after check_max %d × check_interval %v = %v; shorten the outage, raise check_max above %d, or set revive = true if discards are meant",
				first.Name, first.At, spent, b.CheckMax, b.CheckInterval, time.Duration(b.CheckMax)*b.CheckInterval, int64(spent/b.CheckInterval))
		}
	}
	return 0, nil
}
