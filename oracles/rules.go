package oracles

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/checkback/checkback/oracles/history"
)

// RocketMQ 5's default timers, which hold where a header names none.
const (
	DefaultTransactionTimeoutMS = 6000
	DefaultCheckIntervalMS      = 30000
	DefaultCheckMax             = 15
)

// rules is what the header says about how to judge.
type rules struct {
	clockError history.Time
	timeout    history.Time
	checkMax   int

	consumers      []name
	topicConsumers map[name][]name
}

func (j *Judge) rules(h *history.Header) rules {
	r := rules{
		clockError: history.Time(math.Round(min(max(h.ClockErrorMS, 0), 1e12) * 1000)),
		timeout:    history.Time(cmp.Or(min(max(h.TransactionTimeoutMS, 0), 1e12), DefaultTransactionTimeoutMS) * 1000),
		checkMax:   cmp.Or(max(h.CheckMax, 0), DefaultCheckMax),
		consumers:  j.nameAll(h.Consumers),
	}
	for topic, consumers := range h.TopicConsumers {
		put(&r.topicConsumers, j.name(topic), j.nameAll(consumers))
	}
	return r
}

func (j *Judge) nameAll(texts []string) []name {
	var names []name
	for _, text := range texts {
		names = append(names, j.name(text))
	}
	slices.SortFunc(names, j.compareNames)
	return slices.Compact(names)
}

// consumersOf lists those that must apply every message of the topic.
func (r *rules) consumersOf(topic name) []name {
	if consumers, ok := r.topicConsumers[topic]; ok {
		return consumers
	}
	return r.consumers
}

// mergeHeaders makes one header of those of several files. Every promise that
// any of them declares is kept, and the largest clock error holds.
func mergeHeaders(headers []history.Header) history.Header {
	if len(headers) == 0 {
		return history.Header{}
	}
	headers = slices.Clone(headers)
	slices.SortFunc(headers, func(a, b history.Header) int {
		x, _ := json.Marshal(a) // one that cannot be encoded sorts first
		y, _ := json.Marshal(b)
		return bytes.Compare(x, y)
	})
	all := headers[0]
	all.TopicConsumers, all.Versions = maps.Clone(all.TopicConsumers), maps.Clone(all.Versions)
	for _, h := range headers[1:] {
		all.Consumers = union(all.Consumers, h.Consumers)
		all.Faults = union(all.Faults, h.Faults)
		all.FinalStates = union(all.FinalStates, h.FinalStates)
		all.Transitions = union(all.Transitions, h.Transitions)
		for topic, consumers := range h.TopicConsumers {
			put(&all.TopicConsumers, topic, union(all.TopicConsumers[topic], consumers))
		}
		all.ClockErrorMS = max(all.ClockErrorMS, h.ClockErrorMS)
		all.TransactionTimeoutMS = max(all.TransactionTimeoutMS, h.TransactionTimeoutMS)
		all.CheckIntervalMS = max(all.CheckIntervalMS, h.CheckIntervalMS)
		all.CheckMax = max(all.CheckMax, h.CheckMax)
		all.DurationMS = max(all.DurationMS, h.DurationMS)
		all.Scenario = cmp.Or(all.Scenario, h.Scenario)
		all.Target = cmp.Or(all.Target, h.Target)
		all.Thresholds = union(all.Thresholds, h.Thresholds)
		all.Tables = union(all.Tables, h.Tables)
		all.Format = max(all.Format, h.Format)
		all.ClosedState = cmp.Or(all.ClosedState, h.ClosedState)
		all.CloseAfterMS = cmp.Or(all.CloseAfterMS, h.CloseAfterMS)
		all.Seed = cmp.Or(all.Seed, h.Seed)
		all.Rate = cmp.Or(all.Rate, h.Rate)
		all.Command = cmp.Or(all.Command, h.Command)
		all.ServiceSHA256 = cmp.Or(all.ServiceSHA256, h.ServiceSHA256)
		all.Shard = cmp.Or(all.Shard, h.Shard)
		all.HostCPUs = max(all.HostCPUs, h.HostCPUs)
		all.HostBusyPercent = max(all.HostBusyPercent, h.HostBusyPercent)
		for of, version := range h.Versions {
			put(&all.Versions, of, cmp.Or(all.Versions[of], version))
		}
	}
	return all
}

// union returns a followed by what is new in b. It leaves a's array alone.
func union[T comparable](a, b []T) []T {
	a = slices.Clip(a)
	seen := make(map[T]bool)
	for _, v := range a {
		seen[v] = true
	}
	for _, v := range b {
		if !seen[v] {
			a, seen[v] = append(a, v), true
		}
	}
	return a
}

// put stores in a map that is made only when it is first needed.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	}
	(*m)[key] = value
}
