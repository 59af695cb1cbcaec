package scenario

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Settings returns the broker's configuration under RocketMQ's own names.
func (b Broker) Settings() map[string]string {
	millis := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	settings := map[string]string{
		"transactionTimeOut":         millis(b.TransactionTimeout),
		"transactionCheckInterval":   millis(b.CheckInterval),
		"transactionOpBatchInterval": millis(b.OpBatchInterval),
		"transactionCheckMax":        strconv.Itoa(b.CheckMax),
	}
	maps.Copy(settings, b.Extra)
	return settings
}

// On returns the scenario as it runs on a broker that has these settings, and
// keeps them. It refuses one whose outages would use up that broker's check budget.
func (sc *Scenario) On(settings map[string]string) (*Scenario, error) {
	number := func(key string) int {
		n, _ := strconv.Atoi(settings[key]) // a broker before 5.1 has no batch interval
		return n
	}
	millis := func(key string) time.Duration { return time.Duration(number(key)) * time.Millisecond }
	on := *sc
	on.Broker = Broker{
		TransactionTimeout: millis("transactionTimeOut"), CheckInterval: millis("transactionCheckInterval"),
		OpBatchInterval: millis("transactionOpBatchInterval"), CheckMax: number("transactionCheckMax"),
	}
	if on.Broker.CheckInterval <= 0 {
		return nil, errors.New("the broker does not tell its transactionCheckInterval")
	}
	if _, err := on.checkOutages(); err != nil {
		return nil, fmt.Errorf("scenario %s on this broker: %w", sc.Name, err)
	}
	return &on, nil
}

// Round is the time from one round of check-backs to the next: the interval,
// and the second that the broker sleeps within a round.
func (b Broker) Round() time.Duration { return b.CheckInterval + time.Second }

// Chance is the usual time from a half to its first check-back.
func (b Broker) Chance() time.Duration { return b.TransactionTimeout + b.Round() }

// timers returns a named set of timers.
func timers(name string) (Broker, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "", "fast":
		return Broker{TransactionTimeout: 3 * time.Second, CheckInterval: time.Second, OpBatchInterval: 50 * time.Millisecond, CheckMax: 150}, nil
	case "production":
		return Broker{TransactionTimeout: 6 * time.Second, CheckInterval: 30 * time.Second, OpBatchInterval: 3 * time.Second, CheckMax: 15}, nil
	}
	return Broker{}, fmt.Errorf("unknown timers %q; use fast or production", name)
}

var settingName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

// reservedSettings says why a setting, in lower case, may not be in [broker.settings].
var reservedSettings = map[string]string{
	"transactiontimeout":         "set transaction_timeout under [broker] instead",
	"transactioncheckinterval":   "set check_interval under [broker] instead",
	"transactionopbatchinterval": "set op_batch_interval under [broker] instead",
	"transactioncheckmax":        "set check_max under [broker] instead",
	"brokerip1":                  "checkback sets the broker's address",
	"listenport":                 "checkback sets the broker's address",
	"namesrvaddr":                "checkback sets the name server's address",
}

func readBroker(t *table) Broker {
	t.allow("timers", "transaction_timeout", "check_interval", "op_batch_interval", "check_max", "settings")
	b, err := timers(t.get("timers").text())
	t.get("timers").check(err)
	b.TransactionTimeout = t.get("transaction_timeout").duration(b.TransactionTimeout, time.Millisecond)
	b.CheckInterval = t.get("check_interval").duration(b.CheckInterval, 10*time.Millisecond)
	b.OpBatchInterval = t.get("op_batch_interval").duration(b.OpBatchInterval, time.Millisecond)
	b.CheckMax = t.get("check_max").integer(b.CheckMax, 1, 1_000_000)
	b.Extra = map[string]string{}
	for _, setting := range t.get("settings").table().entries {
		text := setting.scalar()
		switch why := reservedSettings[strings.ToLower(setting.key)]; {
		case why != "":
			setting.fail("%s", why)
		case !settingName.MatchString(setting.key):
			setting.fail("a broker setting's name has only letters and digits")
		case strings.ContainsAny(text, "\r\n\\"):
			setting.fail("a broker setting cannot hold a line break or a backslash")
		case strings.Contains(text, "${"):
			setting.fail("${VAR} works only in target files")
		}
		b.Extra[setting.key] = text
	}
	return b
}
