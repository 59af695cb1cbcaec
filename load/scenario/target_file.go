package scenario

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

const maxSections = 100 // of each kind, in a target file

// LoadTarget reads a target file. Its paths are relative to the file.
func LoadTarget(path string) (*Target, error) {
	text, err := readFile(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("target file %s: %w", path, err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("target file %s: %w", path, err)
	}
	return ParseTarget(path, dir, text)
}

// ParseTarget reads the text of a target file whose paths are relative to dir.
// It reads the schema files and the environment. Errors begin with name and a line.
func ParseTarget(name, dir string, text []byte) (*Target, error) {
	return parseTarget(name, dir, text, true)
}

func parseTarget(name, dir string, text []byte, withMessages bool) (*Target, error) {
	t, err := parseDocument(name, text)
	if err != nil {
		return nil, err
	}
	if rate := t.get("rate"); rate.present() {
		rate.fail("this belongs in a scenario file, not in a target file")
	}
	t.allow("patience", "service", "step", "message", "state")
	target := &Target{Name: name, Dir: dir, Patience: t.get("patience").duration(65*time.Second, time.Second)}
	var env environment
	for _, section := range sections(t.get("service")) {
		target.Services = append(target.Services, readService(section, dir, &env))
	}
	for i, section := range sections(t.get("step")) {
		step := readStep(section, &env)
		if i == 0 && step.Share < 1 {
			section.get("share").fail("every operation takes the first step")
		}
		if i > 0 && step.Capture != nil {
			section.get("capture").fail("only the first step can give the id")
		}
		if step.Capture != nil && step.holds("{id}") {
			section.get("capture").fail("this step has no {id} yet, as its reply gives it; use {group} for a value that is unique to the request")
		}
		target.Steps = append(target.Steps, step)
	}
	if withMessages {
		target.Messages = readMessages(sections(t.get("message")))
	}
	target.State = readState(t.get("state"))
	if !target.Captures() && !slices.ContainsFunc(target.Steps, func(s Step) bool { return s.holds("{id}") }) {
		t.get("step").fail("no step holds {id}, so messages and rows could not be matched with their operation; if the service makes the id, set capture")
	}
	if t.doc.err != nil {
		return nil, t.doc.err
	}
	target.Secrets = env.secrets
	for i := range target.Steps {
		target.Steps[i].Secrets = env.secrets
	}
	return target, nil
}

// sections reads [[name]] tables, of which there must be one or more.
func sections(v value) []*table {
	tables := v.tables()
	if len(tables) == 0 {
		v.doc.fail(v.at, "a target needs at least one [[%s]]", v.name)
	}
	if len(tables) > maxSections {
		tables[maxSections].fail("over the limit of %d", maxSections)
		return nil
	}
	return tables
}

func readService(t *table, dir string, env *environment) Service {
	t.allow("command", "image", "url", "env", "instances", "schema", "ready", "start_timeout", "pool")
	s := Service{
		Env:          map[string]string{},
		Instances:    t.get("instances").integer(1, 1, maxInstances),
		StartTimeout: t.get("start_timeout").duration(2*time.Minute, time.Millisecond),
		Pool:         t.get("pool").integer(10, 1, 10_000),
	}
	s.Image = literal(t.get("image"))
	if t.get("url").present() {
		s.URL = readURL(t, env)
	} else if s.Image == "" {
		t.get("command").required()
	}
	for _, arg := range t.get("command").list(`a list such as ["java", "-jar", "orders.jar"]`) {
		s.Command = append(s.Command, env.template(arg, servicePlaceholders))
	}
	if s.Image+s.URL == "" && (len(s.Command) == 0 || s.Command[0] == "") {
		t.get("command").fail("name the program to run")
	}
	for _, variable := range t.get("env").table().entries {
		if _, dotted := variable.raw.(map[string]any); dotted {
			variable.fail("put a name that holds dots in quotes")
		}
		if variable.key == "" || strings.ContainsAny(variable.key, "=\x00") {
			variable.fail("not a name for an environment variable")
		}
		s.Env[variable.key] = env.template(variable, servicePlaceholders)
	}
	if ready := t.get("ready"); ready.present() {
		s.Ready = readPath(ready, env, nil)
	}
	if schema := t.get("schema"); schema.present() {
		s.Schema = readSchema(schema, dir)
	}
	return s
}

// readURL reads the address of a service that checkback does not start.
func readURL(t *table, env *environment) string {
	for _, key := range []string{"command", "image", "env", "instances"} {
		if v := t.get(key); v.present() {
			v.fail("a service with a url is started by you, so this would do nothing")
		}
	}
	text := strings.TrimRight(env.template(t.get("url"), nil), "/")
	if u, err := url.Parse(text); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		t.get("url").fail(`want an address such as "http://127.0.0.1:8080", with no password or query`)
	}
	return text
}

func readSchema(v value, dir string) string {
	path := v.text()
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	sql, err := readFile(path, maxSchemaBytes)
	if err == nil {
		sql, err = decodeText(sql)
	}
	if err != nil {
		v.fail("%q: %w", path, err)
	} else if strings.TrimSpace(string(sql)) == "" {
		v.fail("%q is empty; leave schema out if the service creates its own tables", path)
	}
	return string(sql)
}

func readPath(v value, env *environment, placeholders []string) string {
	path := env.template(v, placeholders)
	if !strings.HasPrefix(path, "/") {
		v.fail(`want a path that begins with "/"; checkback supplies the host and port`)
	} else if _, err := url.ParseRequestURI(path); err != nil || strings.ContainsAny(path, " #") {
		v.fail("not a valid path; write a space as %%20, # as %%23 and %% as %%25")
	}
	return path
}

var (
	methods    = []string{"get", "post", "put", "patch", "delete"}
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
)

func readStep(t *table, env *environment) Step {
	t.allow(append(slices.Clone(methods), "capture", "headers", "body", "ok", "share", "after")...)
	s := Step{Share: t.get("share").share(1), After: readPause(t.get("after")), Headers: map[string]string{}, OK: map[Selector]string{}}
	for _, method := range methods {
		if path := t.get(method); path.present() {
			if s.Method != "" {
				path.fail("a step is one request, and this one is already a %s", s.Method)
			}
			s.Method, s.Path = strings.ToUpper(method), readPath(path, env, stepPlaceholders)
		}
	}
	if s.Method == "" {
		t.fail(`name a request, such as post = "/orders"`)
	}
	s.Capture = readSelector(t.get("capture"))
	s.Body = env.template(t.get("body"), stepPlaceholders)
	for _, header := range t.get("headers").table().entries {
		name, text := http.CanonicalHeaderKey(header.key), env.template(header, stepPlaceholders)
		if _, twice := s.Headers[name]; twice {
			header.fail("this header is set twice")
		}
		if !headerName.MatchString(name) {
			header.fail("not a name for an HTTP header")
		}
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			header.fail("a header cannot hold a line break or other control character")
		}
		s.Headers[name] = text
	}
	for _, condition := range t.get("ok").table().entries {
		selector, err := parseSelector(condition.key)
		if !strings.Contains(condition.key, ":") {
			condition.fail(`write the key as "body:json.path", in quotes`)
		}
		condition.check(err)
		s.OK[selector] = env.template(condition, stepPlaceholders)
	}
	return s
}

// readPause takes "4s" or ["4s", "6s"].
func readPause(v value) [2]time.Duration {
	if _, isRange := v.raw.([]any); !isRange {
		d := v.duration(0, 0)
		return [2]time.Duration{d, d}
	}
	ends := v.list("")
	if len(ends) != 2 || ends[0].duration(0, 0) > ends[1].duration(0, 0) {
		v.fail(`want one time, or the shortest and the longest, such as ["4s", "6s"]`)
		return [2]time.Duration{}
	}
	return [2]time.Duration{ends[0].duration(0, 0), ends[1].duration(0, 0)}
}

func (s Step) holds(placeholder string) bool {
	text := s.Path + "\n" + s.Body
	for _, header := range s.Headers {
		text += "\n" + header
	}
	return strings.Contains(text, placeholder)
}
