//go:build stack

package main

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/checkback/checkback/containers"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles"
)

// These tests treat the built-in service as a stranger's.

const briefScenario = `rate = 40
duration = "2s"
[[plan]]
faults = "hold-commit+drop-end"
share = 0.05
[[plan]]
faults = "lose-commit-reply"
share = 0.05
[[plan]]
faults = "redeliver"
share = 0.05
`

// self runs the command in a process of its own, and returns what it printed.
func self(t *testing.T, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(executable(t), args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asCommand+"=1"), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("checkback %s: %v\n%s%s", args, err, stdout, &stderr)
	}
	return string(stdout)
}

func executable(t *testing.T) string {
	path, err := os.Executable()
	check(t, err)
	return path
}

func assertLost(t *testing.T, run *launched) oracles.Summary {
	t.Helper()
	status, s := run.wait(), run.summary()
	if hit := s.Hits["hold-commit"]; status != 1 || hit == 0 || s.Violations[oracles.Lost] != hit || len(s.Violations) != 2 || len(s.Missing) > 0 {
		t.Errorf("exit status %d, %d commits held, violations %v, missing %v", status, hit, s.Violations, s.Missing)
	}
	return s
}

func TestStackInitDraftsAFileThatRuns(t *testing.T) {
	reference, err := loadTarget("reference")
	check(t, err)
	file := filepath.Join(t.TempDir(), "drafted.toml")
	args := []string{"init", "--out", file, "--post", "/orders", "--body", `{"orderNo":"{id}","amount":5}`}
	for name, value := range reference.Services[0].Env {
		args = append(args, "--env", name+"="+value)
	}
	t.Log(self(t, append(args, "--", executable(t), "serve", "reference")...))
	drafted, err := scenario.LoadTarget(file)
	check(t, err)
	describe := func(m scenario.Message) string { return fmt.Sprint(m.Kind, m.Topic, m.ID, *m.Commit, m.Consumers) }
	if got, want := describe(drafted.Messages[0]), describe(reference.Messages[0]); got != want || len(drafted.Messages) != 1 {
		t.Errorf("drafted %s, want %s", got, want)
	}
	if status := launch(t, "--target", file, write(t, "brief.toml", briefScenario)).wait(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestCatalogueInitOnTheSpringExample(t *testing.T) {
	target, err := springTarget()
	check(t, err)
	dir := filepath.Dir(target)
	file := filepath.Join(t.TempDir(), "drafted.toml")
	t.Log(self(t, "init", "--out", file, "--post", "/orders", "--body", `{"orderNo":"{id}","amount":5}`, "--env", "ORDERS_PAYMENT_TIMEOUT=5s",
		"--", "java", "-XX:TieredStopAtLevel=1", "-jar", filepath.Join(dir, "target", "orders.jar")))
	run := launch(t, "--target", file, "--rate", "50", "--duration", "15s")
	if status, s := run.wait(), run.summary(); status != 0 || s.Counts.Applied["points"] == 0 || s.Counts.Applied["order-closer"] == 0 {
		t.Errorf("exit status %d, counts %+v", status, s.Counts)
	}
}

func TestStackServiceByURLThatMakesItsOwnIDs(t *testing.T) {
	t.Cleanup(func() { self(t, "stack", "down") })
	values := map[string]string{"checkback": executable(t), "instance": "1"}
	for line := range strings.Lines(self(t, "stack", "up")) {
		name, value, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(line, "export CHECKBACK_STACK_")), "=")
		values[strings.ToLower(name)] = value
	}
	port, err := proc.FreePort()
	check(t, err)
	values["port"], values["replica"] = fmt.Sprint(port), values["mysql"]
	textbook, err := loadTarget("null-is-rollback")
	check(t, err)
	command, env := textbook.Services[0].Expand(values)
	service, err := proc.Start(proc.Spec{Command: command, Env: append(env, asCommand+"=1")})
	check(t, err)
	t.Cleanup(service.Kill)

	// Its front end numbers the orders, and sends a refusal with status 200.
	var numbered atomic.Int64
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		number := fmt.Sprint("SO-", numbered.Add(1))
		reply, err := http.Post(fmt.Sprintf("http://127.0.0.1:%d/orders", port), "application/json", strings.NewReader(`{"orderNo":"`+number+`","amount":5}`))
		if err != nil || reply.Body.Close() != nil || reply.StatusCode/100 != 2 {
			fmt.Fprint(w, `{"code":500}`)
			return
		}
		fmt.Fprintf(w, `{"code":0,"data":{"no":%q}}`, number)
	}))
	defer front.Close()
	target := write(t, "url.toml", `[[service]]
url = "`+front.URL+`"
[[step]]
post = "/"
ok = { "body:code" = 0 }
capture = "body:data.no"
[[message]]
kind = "transactional"
topic = "order-events"
id = "keys"
commit = { insert = "orders", id = "order_no" }
[[message.consumer]]
group = "points"
effect = { insert = "points_ledger", id = "order_no" }`)
	s := assertLost(t, launch(t, "--target", target, write(t, "brief.toml", briefScenario+"[[outage]]\nname = 'kill-service'\nat = '1s'\nfor = '1s'")))
	if s.NotTested["kill-service"] == "" || s.Counts.Requested != int(numbered.Load()) || !strings.HasPrefix(s.Findings[0].ID, "SO-") {
		t.Errorf("not tested %v; %d requested of %d; findings %v", s.NotTested, s.Counts.Requested, numbered.Load(), s.Findings)
	}
}

// existingStack starts servers as their operator would, with the topics that the
// built-in service needs. It returns the broker's timers too.
func existingStack(t *testing.T, queues int) (*containers.RocketMQ, *containers.MySQL, scenario.Broker) {
	ctx := t.Context()
	sc, err := scenario.LoadScenario("release")
	check(t, err)
	db, err := containers.RunMySQL(ctx)
	check(t, err)
	t.Cleanup(func() { check(t, db.Terminate(ctx)) })
	mq, err := containers.RunRocketMQ(ctx, containers.WithBrokerSettings(sc.Broker.Settings()), containers.WithTopic("order-events", queues), containers.WithTopic("%RETRY%points", 1))
	check(t, err)
	t.Cleanup(func() { check(t, mq.Terminate(ctx)) })
	return mq, db, sc.Broker
}

func TestStackExistingIsLeftAsItIs(t *testing.T) {
	ctx := t.Context()
	mq, db, timers := existingStack(t, 2)

	// Someone else's half, which nobody will ever decide.
	broker := remoting.NewClient(mq.Broker())
	defer broker.Close()
	check(t, broker.Send(ctx, &remoting.Message{Topic: "order-events", Body: []byte("x"), Properties: remoting.Properties("").With(remoting.PropKeys, "theirs").
		With(remoting.PropTransactional, "true").With(remoting.PropProducerGroup, "others").With(remoting.PropUniqueKey, "U1")}))
	before, err := broker.Settings(ctx)
	check(t, err)

	brief := write(t, "brief.toml", briefScenario+"[[outage]]\nname = 'kill-broker'\nat = '1s'\nfor = '1s'\n[broker]\ncheck_max = 77")
	t.Run("an account that may see too little", func(t *testing.T) {
		if run := launch(t, brief, "--namesrv", mq.NameServer(), "--mysql", db.DSN()); run.wait() != exitError || !strings.Contains(run.printed.String(), "privilege") {
			t.Error("it was not refused")
		}
	})
	run := launch(t, brief, "--target", "null-is-rollback", "--namesrv", mq.NameServer(), "--mysql", db.RootDSN())
	s := assertLost(t, run)
	after, err := broker.Settings(ctx)
	if check(t, err); !maps.Equal(before, after) || s.Run.CheckMax != timers.CheckMax || s.NotTested["kill-broker"] == "" {
		t.Errorf("settings kept: %v; check_max %d; not tested %v", maps.Equal(before, after), s.Run.CheckMax, s.NotTested)
	}
	on, err := (&existingFlags{mq.NameServer(), db.RootDSN()}).stack()
	check(t, err)
	assertNowhere(t, run.dir, on.MySQL.Password)
}

func TestCatalogueServiceInAnImage(t *testing.T) {
	// The test binary needs only a C library, which MySQL's image has.
	db, err := containers.RunMySQL(t.Context())
	check(t, err)
	check(t, db.Terminate(t.Context()))
	const image = "checkback-test-orders"
	dir := filepath.Dir(write(t, "Dockerfile", "FROM "+db.Image()+"\nCOPY orders /\nENV "+asCommand+"=1\nENTRYPOINT [\"/orders\"]\n"))
	binary, err := os.ReadFile(executable(t))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "orders"), binary, 0o755))
	t.Setenv("DOCKER_BUILDKIT", "0")
	if printed, err := exec.Command("docker", "build", "--network", "none", "-t", image, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	t.Cleanup(func() { check(t, exec.Command("docker", "rmi", image).Run()) }) // it fails if a container is left

	target := editedTarget(t, `command = ["{checkback}", `, `image = "`+image+`"`+"\ncommand = [")
	run := launch(t, "--target", target, write(t, "kill.toml", `rate = 40
duration = "5s"
[[plan]]
faults = "drop-end"
share = 0.2
[[outage]]
name = "pause-service"
at = "1s"
for = "500ms"
[[outage]]
name = "kill-service"
at = "2s"
for = "500ms"`))
	if status, s := run.wait(), run.summary(); status != 0 || s.Counts.Errors == 0 {
		t.Errorf("exit status %d, %d requests failed", status, s.Counts.Errors)
	}
}
