package containers

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// defaultSettings shrink the broker's files and keep it from refusing or
// deleting messages on a busy, small machine. Transaction timers stay the broker's own.
var defaultSettings = map[string]string{
	"brokerClusterName":          "DefaultCluster",
	"brokerName":                 "broker-a",
	"mappedFileSizeCommitLog":    "268435456",
	"mappedFileSizeConsumeQueue": "600000",
	"mappedFileSizeTimerLog":     "8388608",
	"maxHashSlotNum":             "100000",
	"maxIndexNum":                "1000000",
	"cleanFileForciblyEnable":    "false",
	"timerPrecisionMs":           "100",
	"waitTimeMillsInSendQueue":   "2000",
}

// reservedSettings tie the broker to its container.
var reservedSettings = []string{"brokerIP1", "listenPort", "namesrvAddr", "storePathRootDir", "storePathCommitLog"}

var (
	settingKey   = regexp.MustCompile(`^[A-Za-z]\w{0,127}$`)
	settingValue = regexp.MustCompile(`^[ -\[\]-~]{0,1000}$`) // printable ASCII but the backslash
)

func checkSettings(settings map[string]string) error {
	for key, value := range settings {
		switch {
		case !settingKey.MatchString(key):
			return fmt.Errorf("broker setting %q: a key is a name of letters and digits, such as transactionTimeOut", key)
		case slices.Contains(reservedSettings, key):
			return fmt.Errorf("broker setting %s cannot be changed: the container sets it", key)
		case !settingValue.MatchString(value):
			return fmt.Errorf("broker setting %s: a value is one line of at most 1000 ASCII characters, with no backslash", key)
		}
	}
	return nil
}

// brokerConf returns broker.conf. The broker listens on the same port inside and
// outside its container, so the address in its routes is good on both sides.
func brokerConf(settings map[string]string, port int) string {
	all := maps.Clone(defaultSettings)
	for key, value := range settings {
		all[key] = respell(value)
	}
	all["brokerIP1"], all["listenPort"], all["namesrvAddr"] = loopback, strconv.Itoa(port), address(nameServerPort)
	var conf strings.Builder
	for _, key := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(&conf, "%s=%s\n", key, all[key])
	}
	return conf.String()
}

// respell writes a number or a boolean as the broker reads it but never prints it.
// Asked for its settings, a broker prints those it knows and echoes the rest, so
// a value that comes back in this spelling was not understood.
func respell(value string) string {
	value = strings.TrimSpace(value)
	if _, err := strconv.ParseUint(value, 10, 64); err == nil {
		return "+" + value
	}
	if isBoolean(value) {
		return strings.ToUpper(value)
	}
	return value
}

func isBoolean(value string) bool {
	return strings.EqualFold(value, "true") || strings.EqualFold(value, "false")
}

// compareSettings holds what was asked for against the running broker's key=value
// lines, because a broker silently skips both unknown keys and bad values.
func compareSettings(asked map[string]string, running string) (unknown []string, err error) {
	actual := map[string]string{}
	for line := range strings.Lines(running) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		actual[key] = value
	}
	for _, key := range slices.Sorted(maps.Keys(asked)) {
		value, known := actual[key]
		if !known || value == respell(asked[key]) && (isBoolean(value) || strings.HasPrefix(value, "+")) {
			unknown = append(unknown, key)
		} else if !sameValue(strings.TrimSpace(asked[key]), value) {
			return nil, fmt.Errorf("the broker did not take %s=%s; it runs with %s", key, asked[key], value)
		}
	}
	return unknown, nil
}

func sameValue(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return strings.EqualFold(a, b) || errX == nil && errY == nil && x == y
}
