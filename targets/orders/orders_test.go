package orders

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/targets/txlog"
)

func TestEveryModeHasATargetFileThatConfiguresIt(t *testing.T) {
	placeholders := strings.NewReplacer("{port}", "8080", "{namesrv}", "127.0.0.1:9876")
	for _, m := range Modes() {
		text, _ := TargetFile(m.Name)
		target, err := scenario.ParseTarget(m.Name, t.TempDir(), text)
		if err != nil {
			t.Errorf("%s: %v", m.Name, err)
			continue
		}
		service, message := target.Services[0], target.Messages[0]
		if !slices.Equal(service.Command, []string{"{checkback}", "serve", m.Name}) || service.Pool != poolSize {
			t.Errorf("%s: the service is %+v", m.Name, service)
		}
		if _, err := readConfig(func(name string) string { return placeholders.Replace(service.Env[name]) }); err != nil {
			t.Errorf("%s: %v", m.Name, err)
		}
		if _, err := parseOrder([]byte(strings.ReplaceAll(target.Steps[0].Body, "{id}", "cb3f9a1c00001234"))); err != nil {
			t.Errorf("%s: %v", m.Name, err)
		}
		if plain := m.Name == "outbox" || strings.HasPrefix(m.Name, "send-"); plain != (message.Kind == scenario.Plain) {
			t.Errorf("%s sends %s messages", m.Name, message.Kind)
		}
		if m.Flawed() {
			if _, err := scenario.LoadScenario(m.CaughtBy); err != nil || len(m.Breaks) == 0 {
				t.Errorf("%s is caught by %q as %q: %v", m.Name, m.CaughtBy, m.Breaks, err)
			}
		}
	}
}

func TestEveryModeHasATargetFileForEachWorkload(t *testing.T) {
	for _, m := range Modes() {
		for _, w := range []Workload{Delayed, Ordered} {
			text, _ := w.TargetFile(m.Name)
			target, err := scenario.ParseTarget(m.Name, t.TempDir(), text)
			if err != nil {
				t.Errorf("%s, %s: %v", m.Name, w, err)
				continue
			}
			if !target.Has(scenario.Kind(w)) || target.Services[0].Env["ORDERS_WORKLOAD"] != string(w) {
				t.Errorf("%s, %s: the file is\n%s", m.Name, w, text)
			}
			if grouped := target.Messages[0].GroupKey != nil; grouped != (w == Ordered && m.design.trustsQueue) {
				t.Errorf("%s, %s: it declares a group_key: %v", m.Name, w, grouped)
			}
		}
	}
}

func TestAnUnknownModeIsRefused(t *testing.T) {
	if _, ok := TargetFile("referance"); ok {
		t.Error("it has a target file")
	}
	if err := Serve(t.Context(), "referance"); err == nil || !strings.Contains(err.Error(), `"referance"`) {
		t.Errorf("Serve gave %v", err)
	}
}

func TestABadEnvironmentNamesItsVariable(t *testing.T) {
	for name, bad := range map[string]string{"ORDERS_PORT": "65536", "ORDERS_NAMESRV": "localhost:9876", "ORDERS_MYSQL": "", "ORDERS_CHECK_DELAY": "50", "ORDERS_WORKLOAD": "late"} {
		env := map[string]string{"ORDERS_PORT": "1", "ORDERS_NAMESRV": "127.0.0.1:1", "ORDERS_MYSQL": "m", "ORDERS_DATABASE": "d", "ORDERS_USER": "u"}
		env[name] = bad
		if _, err := readConfig(func(name string) string { return env[name] }); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%q gave %v", name, bad, err)
		}
	}
}

func TestTheStatusSaysWhatBecameOfTheOrder(t *testing.T) {
	const good = `{"orderNo":"A-1","amount":5}`
	for _, c := range []struct {
		body   string
		result error
		want   int
	}{
		{good, nil, http.StatusCreated},
		{good, errTaken, http.StatusConflict},
		{good, errRefused, http.StatusConflict},
		{good, errNoOrder, http.StatusNotFound},
		{good, fmt.Errorf("%w: cut", txlog.ErrInDoubt), http.StatusInternalServerError},
		{good, errors.New("down"), http.StatusServiceUnavailable},
		{`{"orderNo":"A 1","amount":5}`, nil, http.StatusBadRequest},
		{`{"orderNo":"A-1"}`, nil, http.StatusBadRequest},
		{`{`, nil, http.StatusBadRequest},
		{good + strings.Repeat(" ", maxRequest), nil, http.StatusBadRequest},
	} {
		reply := httptest.NewRecorder()
		place := placeOrder(func(context.Context, order) error { return c.result })
		place.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(c.body)))
		if reply.Code != c.want {
			t.Errorf("%.40q with result %v: status %d, want %d", c.body, c.result, reply.Code, c.want)
		}
	}
}
