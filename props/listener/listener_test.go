package listener

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestABadConfigIsRefusedBeforeAnyConnection(t *testing.T) {
	start := func(string) (Service, error) { return Service{}, nil }
	for dsn, want := range map[string]string{
		"":                              "set DSN",
		"no slash":                      "Config.DSN",
		"u@unix(/no/such/socket)/d":     "tcp(host:port)",
		"u@tcp(127.0.0.1:1)/d?tls=true": "no TLS",
	} {
		_, err := newBench(Config{DSN: dsn, Start: start, Table: "t", Committed: "q"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("DSN %q: got %v, want an error with %q", dsn, err, want)
		}
	}
}

func TestDrawnStepsApply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var taken [orderCount][]action
		for _, s := range draw(t).Steps {
			switch done := taken[s.order]; s.action {
			case send, begin, commit:
				if int(s.action) != len(done) {
					t.Fatalf("%v, after %v", s, done)
				}
				taken[s.order] = append(done, s.action)
			case restart:
			case check:
				if !slices.Contains(done, send) {
					t.Fatalf("%v, before its half", s)
				}
			}
			for _, simpler := range s.simpler() {
				if len(simpler.String()) >= len(s.String()) {
					t.Fatalf("%q is no simpler than %q", simpler, s)
				}
			}
		}
	})
}

func TestACheckBackCannotChangeItsHalf(t *testing.T) {
	h := &half{"events", []byte("body"), map[string]string{"KEYS": "7", "UNIQ_KEY": "U"}, time.UnixMilli(5000)}
	first := h.checkBack(1, 0)
	first.Body[0] = 'X'
	first.WithProperty("KEYS", "8")
	got := h.checkBack(2, time.Second)
	if string(got.Body) != "body" || got.GetKeys() != "7" || got.TransactionId != "U" || got.BornTimestamp != 4000 || got.GetProperty("TRANSACTION_CHECK_TIMES") != "2" {
		t.Errorf("the second check-back is %v", got)
	}
}
