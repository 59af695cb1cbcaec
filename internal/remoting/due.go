package remoting

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// DefaultLevels is the broker's messageDelayLevel unless it is set.
const DefaultLevels = "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h"

// Levels are the delays of the delay levels, from level 1.
type Levels []time.Duration

// ParseLevels reads the broker's messageDelayLevel.
func ParseLevels(setting string) (Levels, error) {
	units := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
	var levels Levels
	for _, level := range strings.Fields(setting) {
		n, err := strconv.Atoi(level[:len(level)-1])
		unit := units[level[len(level)-1]]
		if err != nil || unit == 0 {
			return nil, fmt.Errorf("messageDelayLevel: want whole numbers with s, m, h or d, found %q", level)
		}
		levels = append(levels, time.Duration(n)*unit)
	}
	return levels, nil
}

// Due returns the earliest that a broker may deliver a message that it receives
// now. timer is set if that takes a timer, which brokers before 5.0 ignore.
func (m *Message) Due(now time.Time, levels Levels) (due time.Time, timer bool) {
	number := func(key string) (int64, bool) {
		n, err := strconv.ParseInt(m.Properties.Get(key), 10, 64)
		return n, err == nil
	}
	if level, _ := number(PropDelayLevel); level > 0 && len(levels) > 0 {
		return now.Add(levels[min(level, int64(len(levels)))-1]), false
	}
	if seconds, ok := number("TIMER_DELAY_SEC"); ok {
		return now.Add(time.Duration(seconds) * time.Second), true
	}
	if millis, ok := number("TIMER_DELAY_MS"); ok {
		return now.Add(time.Duration(millis) * time.Millisecond), true
	}
	if at, ok := number(PropTimerAt); ok {
		return time.UnixMilli(at), true
	}
	return now, false
}
