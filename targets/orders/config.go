package orders

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

const (
	eventsTopic   = "order-events"
	producerGroup = "orders"
	pointsGroup   = "points"

	timeoutTopic = "order-timeout"
	closerGroup  = "order-closer"

	changesTopic = "order-changes"
	historyGroup = "order-history"
)

// config is what the environment says; target.toml shows each variable.
type config struct {
	port, instance           string
	nameServer               string
	mysql, replica           string
	database, user, password string
	// prefix goes before each topic and group, so that services can share a broker.
	prefix   string
	workload Workload
	// checkDelay is a wait before each answer to a check-back: a regression on demand.
	checkDelay time.Duration
}

func readConfig(getenv func(string) string) (config, error) {
	var missing []string
	need := func(name string) string {
		value := getenv(name)
		if value == "" {
			missing = append(missing, name)
		}
		return value
	}
	c := config{
		port:       need("ORDERS_PORT"),
		nameServer: need("ORDERS_NAMESRV"),
		mysql:      need("ORDERS_MYSQL"),
		database:   need("ORDERS_DATABASE"),
		user:       need("ORDERS_USER"),
		password:   getenv("ORDERS_PASSWORD"),
		instance:   getenv("ORDERS_INSTANCE"),
		replica:    getenv("ORDERS_REPLICA"),
		prefix:     getenv("ORDERS_PREFIX"),
		workload:   Workload(getenv("ORDERS_WORKLOAD")),
	}
	if len(missing) > 0 {
		return config{}, fmt.Errorf("the environment lacks %s", strings.Join(missing, ", "))
	}
	if port, err := strconv.ParseUint(c.port, 10, 16); err != nil || port == 0 {
		return config{}, fmt.Errorf("ORDERS_PORT is %q, not a port from 1 to 65535", c.port)
	}
	if _, err := netip.ParseAddrPort(c.nameServer); err != nil {
		return config{}, fmt.Errorf("ORDERS_NAMESRV is %q, not IP:port", c.nameServer)
	}
	if c.workload != "" && c.workload != Delayed && c.workload != Ordered {
		return config{}, fmt.Errorf("ORDERS_WORKLOAD is %q, not %q, %q or empty", c.workload, Delayed, Ordered)
	}
	if text := getenv("ORDERS_CHECK_DELAY"); text != "" {
		var err error
		if c.checkDelay, err = time.ParseDuration(text); err != nil || c.checkDelay < 0 {
			return config{}, fmt.Errorf("ORDERS_CHECK_DELAY is %q, not a duration such as 50ms", text)
		}
	}
	if c.replica == "" {
		c.replica = c.mysql
	}
	return c, nil
}
