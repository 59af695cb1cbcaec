package scenario

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const smallTarget = `[[service]]
command = ["./orders", "{port}"]
[[step]]
post = "/orders"
body = '{"order":{"no":"{id}"},"extra":{}}'
[[message]]
kind = "transactional"
topic = "order-events"
id = "keys"
commit = { insert = "orders", id = "order_no" }
[[message.consumer]]
group = "points"
effect = { insert = "ledger", id = "order_no" }
`

func TestLoadTarget(t *testing.T) {
	t.Setenv("TOKEN", "s3cret")
	dir := t.TempDir()
	text := `patience = "20s"
[[service]]
command = ["sh", "-c", "exec ./orders $${HOME} $${port} {PORT}"]
schema = "schema.sql"
ready = "/health"
pool = 32
[service.env]
URL = "jdbc:mysql://{mysql}/{database}"
"log.level" = 3
[[step]]
POST = "/orders"
headers = { authorization = "Bearer ${TOKEN}" }
body = '''
{"no":"{id}"}
'''
ok = { "body:code" = 0 }
[[step]]
put = "/orders/{id}/pay"
share = 0.5
after = ["4s", "6s"]
[[message]]
kind = "Plain"
topic = "paid"
tag = "now"
id = "Body:order.no"
commit = { update = "orders", id = "no", where = { state = "PAID", done = true } }
`
	for name, content := range map[string]string{"t.toml": text, "schema.sql": "CREATE TABLE orders (no INT);\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+strings.ReplaceAll(content, "\n", "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := LoadTarget(filepath.Join(dir, "t.toml"))
	if err != nil {
		t.Fatal(err)
	}
	secrets := []string{"s3cret"}
	want := &Target{
		Name: filepath.Join(dir, "t.toml"), Dir: dir, Patience: 20 * time.Second, Secrets: secrets,
		Services: []Service{{
			Command:   []string{"sh", "-c", "exec ./orders ${HOME} ${port} {port}"},
			Env:       map[string]string{"URL": "jdbc:mysql://{mysql}/{database}", "log.level": "3"},
			Instances: 1, Schema: "CREATE TABLE orders (no INT);\n", Ready: "/health", StartTimeout: 2 * time.Minute, Pool: 32,
		}},
		Steps: []Step{{
			Method: "POST", Path: "/orders", Headers: map[string]string{"Authorization": "Bearer s3cret"},
			Body: "{\"no\":\"{id}\"}\n", OK: map[Selector]string{{Body, "code"}: "0"}, Share: 1, Secrets: secrets,
		}, {
			Method: "PUT", Path: "/orders/{id}/pay", Headers: map[string]string{}, OK: map[Selector]string{},
			Share: 0.5, After: [2]time.Duration{4 * time.Second, 6 * time.Second}, Secrets: secrets,
		}},
		Messages: []Message{{
			Kind: Plain, Topic: "paid", Tag: "now", ID: Selector{Body, "order.no"},
			Commit: &Row{Table: "orders", Update: true, ID: "no", Where: map[string]string{"state": "PAID", "done": "1"}},
		}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}

	service := got.Services[0]
	command, env := service.Expand(map[string]string{"port": "80", "mysql": "{port}", "database": "d"})
	if command[2] != "exec ./orders ${HOME} ${port} 80" || !slices.Equal(env, []string{"URL=jdbc:mysql://{port}/d", "log.level=3"}) {
		t.Errorf("expanded to %q and %q", command, env)
	}
	if !service.Uses("mysql") || service.Uses("replica") {
		t.Error("the service uses {mysql}, and not {replica}")
	}
}

func TestBadTargetNamesLineAndCause(t *testing.T) {
	t.Setenv("BROKEN", "s3cret\n%zz")
	t.Setenv("NESTED", "s3cret{port}")
	const service, step = `command = ["./orders", "{port}"]`, `post = "/orders"`
	for _, c := range []struct{ old, new, want string }{
		{smallTarget, "", "t.toml: a target needs at least one [[service]]"},
		{service, `command = "./orders"`, "t.toml:2: service.command: want a list such as"},
		{service, `command = []`, "t.toml:2: service.command: name the program"},
		{service, "command = [\n'./orders',\n'{prot}']", "t.toml:4: service.command: unknown placeholder {prot}; here there is {port}, "},
		{service, service + "\nurl = 'http://127.0.0.1:1'", "t.toml:2: service.command: a service with a url is started by you"},
		{service, `url = "x"`, "t.toml:2: service.url: want an address"},
		{service, service + "\nschema = 'none.sql'", "t.toml:3: service.schema: "},
		{service, service + "\nenv.server.port = 1", "t.toml:3: service.env.server: put a name that holds dots in quotes"},
		{service, service + "\nready = '/{port}'", "t.toml:3: service.ready: no placeholder works here"},
		{"{port}", "${CHECKBACK_UNSET}", "t.toml:2: service.command: the environment variable CHECKBACK_UNSET is not set"},
		{"{port}", "${namesrv}", "the placeholder is written {namesrv}"},
		{"{port}", "${A:-b}", "only ${NAME} reads the environment"},
		{"{port}", "${NESTED}", "the value of NESTED holds a placeholder"},
		{"{id}", "{{id}}", "t.toml:5: step.body: unknown placeholder {{id}}"},
		{"{id}", "7", "t.toml:3: step: no step holds {id}"},
		{step, "", "t.toml:3: step: name a request"},
		{step, `post = "orders"`, `t.toml:4: step.post: want a path that begins with "/"`},
		{step, `post = "/${BROKEN}"`, "t.toml:4: step.post: not a valid path"},
		{step, step + "\nput = '/'", "t.toml:5: step.put: a step is one request"},
		{step, step + "\nheaders.a = '${BROKEN}'", "t.toml:5: step.headers.a: a header cannot hold a line break"},
		{step, step + "\nheaders = {a = '1', A = '2'}", "set twice"},
		{step, step + "\nok.code = 0", `t.toml:5: step.ok.code: write the key as "body:json.path"`},
		{step, step + "\nafter = ['2s', '1s']", "t.toml:5: step.after: want one time, or the shortest and the longest"},
		{step, step + "\nshare = 0.5", "t.toml:5: step.share: every operation takes the first step"},
		{step, step + "\ncapture = 'body:no'", "t.toml:5: step.capture: this step has no {id} yet"},
		{`"transactional"`, "'plain'\ndelay = '5s'", "t.toml:8: message.delay: unknown key"},
		{`kind = "transactional"`, "delay = '5s'", "message.kind is missing"},
		{`"keys"`, "\u00a0'keys'", `t.toml:9: not valid toml: unexpected '\u00a0'`},
		{`"keys"`, "“keys”", "t.toml:9: not valid toml: unexpected '“'"},
		{"transactional", "ordered", "message.version is missing"},
		{"transactional", "tx", `t.toml:7: message.kind: want one of ["transactional"`},
		{"order-events", "order events", "t.toml:8: message.topic: RocketMQ allows only"},
		{"order-events", "${BROKEN}", "${VAR} does not work here"},
		{`"keys"`, `"key"`, `t.toml:9: message.id: want "keys", `},
		{`"keys"`, `"body:$.no"`, `as "body:no"`},
		{`insert = "orders", `, "", "t.toml:10: message.commit: name one table"},
		{`"orders", id`, `"shop.orders", id`, "t.toml:10: message.commit.insert: want the bare name"},
		{"group", "grup", "t.toml:12: message.consumer.grup: unknown key"},
		{`"ledger"`, `"ledger", version = "v"`, "t.toml:13: message.consumer.effect.version: unknown key"},
		{smallTarget, smallTarget + "[[state]]", "t.toml:14: state.table is missing"},
		{smallTarget, smallTarget + smallTarget, "t.toml:21: message.topic: order-events is described twice"},
		{smallTarget, smallTarget + strings.NewReplacer("order-events", "b", `"points"`, "''").Replace(smallTarget), "t.toml:25: message.consumer.group: "},
	} {
		_, err := ParseTarget("t.toml", t.TempDir(), []byte(strings.Replace(smallTarget, c.old, c.new, 1)))
		wantError(t, err, c.want)
		if err != nil && strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the error shows a secret: %v", err)
		}
	}
}

func TestSelectorFind(t *testing.T) {
	properties := map[string]string{"KEYS": "k1 ", "order": "p1"}
	body := []byte(`{"data":{"no":"b1","big":9007199254740993}}`)
	for text, want := range map[string]string{
		"keys": "k1", "property:order": "p1", "property:none": "",
		"body:data.no": "b1", "body:data.big": "9007199254740993", "body:none": "",
	} {
		s, err := parseSelector(text)
		if got := s.Find(func(name string) string { return properties[name] }, body); err != nil || got != want || s.String() != text {
			t.Errorf("%s: got %q from %v, error %v; want %q", text, got, s, err, want)
		}
	}
}
