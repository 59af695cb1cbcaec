package txlog

import (
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// checker is a listener that only answers check-backs.
type checker func(*primitive.MessageExt) primitive.LocalTransactionState

func (checker) ExecuteLocalTransaction(*primitive.Message) primitive.LocalTransactionState {
	return unknown
}

func (c checker) CheckLocalTransaction(half *primitive.MessageExt) primitive.LocalTransactionState {
	return c(half)
}

func TestAFullGateAnswersUnknownAtOnce(t *testing.T) {
	var (
		g     gate
		inner primitive.LocalTransactionState
	)
	g = gate{checker(func(half *primitive.MessageExt) primitive.LocalTransactionState {
		inner = g.CheckLocalTransaction(half)
		return primitive.CommitMessageState
	}), make(chan struct{}, 1)}
	for range 2 {
		if outer := g.CheckLocalTransaction(nil); outer != primitive.CommitMessageState || inner != unknown {
			t.Fatalf("answered %d with a slot and %d without", outer, inner)
		}
	}
}

func TestGateContainsAPanic(t *testing.T) {
	g := gate{checker(func(*primitive.MessageExt) primitive.LocalTransactionState { panic("bug") }), make(chan struct{}, 1)}
	if got := g.CheckLocalTransaction(nil); got != unknown || len(g.slots) != 0 {
		t.Errorf("answered %d and kept %d slots", got, len(g.slots))
	}
}

func TestConfigIsValidated(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"NameServers": func(c *Config) { c.NameServers = nil },
		"Group":       func(c *Config) { c.Group = "" },
		"Topics":      func(c *Config) { c.Topics = nil },
		"Checks":      func(c *Config) { c.Checks = maxChecks + 1 },
		"Heartbeat":   func(c *Config) { c.Heartbeat = -1 },
	} {
		c := Config{NameServers: []string{"127.0.0.1:1"}, Group: "g", Topics: []string{"t"}}
		spoil(&c)
		if err := c.validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
