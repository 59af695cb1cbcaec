package scenario

import "github.com/checkback/checkback/oracles"

func readThresholds(v value) []string {
	var thresholds []string
	for _, item := range v.list(`a list of limits, such as ["checkback_latency.p99 <= 200ms"]`) {
		item.check(oracles.CheckThreshold(item.text()))
		thresholds = append(thresholds, item.text())
	}
	return thresholds
}
