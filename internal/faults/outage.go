package faults

import (
	"fmt"
	"strings"
)

// Outage is a fault that lasts for a time and meets every message in flight.
type Outage string

// The outages.
const (
	KillService     Outage = "kill-service"
	PauseService    Outage = "pause-service"
	AddInstance     Outage = "add-instance"
	KillBroker      Outage = "kill-broker"
	PauseBroker     Outage = "pause-broker"
	CutBroker       Outage = "cut-broker"
	PartitionBroker Outage = "partition-broker"
	PauseChecks     Outage = "pause-checks"
	KillMySQL       Outage = "kill-mysql"
	RefuseMySQL     Outage = "refuse-mysql"
	StallMySQL      Outage = "stall-mysql"
	LagReplica      Outage = "lag-replica"
)

// OutageInfo describes an outage.
type OutageInfo struct {
	Outage Outage
	Effect string
	// SpendsChecks is set if the broker goes on counting check-backs that the
	// service cannot answer.
	SpendsChecks bool
}

// Outages lists every outage.
func Outages() []OutageInfo {
	return []OutageInfo{
		{KillService, "the service gets SIGKILL, and is started again", true},
		{PauseService, "the service is frozen", true},
		{AddInstance, "a further instance of the service starts and stays, so consumers rebalance", false},
		{KillBroker, "the broker gets SIGKILL, and is started again", false},
		{PauseBroker, "the broker is frozen", false},
		{CutBroker, "the service's connections to the broker are closed, and new ones refused", true},
		{PartitionBroker, "the service's connections to the broker stay open, but nothing passes", true},
		{PauseChecks, "the broker checks nothing back, so undecided halves pile up", false},
		{KillMySQL, "MySQL gets SIGKILL, and is started again", true},
		{RefuseMySQL, "the service's connections to MySQL are closed, and new ones refused", true},
		{StallMySQL, "the service's connections to MySQL stay open, but nothing passes", true},
		{LagReplica, "the MySQL replica stops applying changes", false},
	}
}

// ParseOutage finds an outage by name.
func ParseOutage(name string) (OutageInfo, error) {
	var names []string
	for _, info := range Outages() {
		if strings.EqualFold(string(info.Outage), strings.TrimSpace(name)) {
			return info, nil
		}
		names = append(names, string(info.Outage))
	}
	return OutageInfo{}, fmt.Errorf("unknown outage %q; the outages are %s", name, strings.Join(names, ", "))
}
