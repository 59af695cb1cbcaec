package containers

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/moby/moby/api/types/container"
)

func TestChoiceOfHost(t *testing.T) {
	const socket = "unix:///var/run/docker.sock"
	for name, c := range map[string]struct {
		place placement
		want  string
	}{
		"plain host":               {placement{socket, "a", "a", false}, ""},
		"Docker Desktop":           {placement{"npipe:////./pipe/docker_engine", "docker-desktop", "a", false}, ""},
		"engine in this container": {placement{socket, "a", "a", true}, "127.0.0.1"},
		"socket mounted from host": {placement{socket, "host", "a", true}, ""},
		"sidecar":                  {placement{"tcp://localhost:2375", "a", "a", true}, ""},
	} {
		if got, err := c.place.host(); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
	_, err := placement{endpoint: "tcp://docker.invalid:2375"}.host()
	wantError(t, err, "docker.invalid:2375 is on another host")
}

func TestPortsArePublishedOnLoopbackOnly(t *testing.T) {
	request := launch{env: map[string]string{}, ports: map[int]int{20001: 9876, 20002: 20002}}.request("image")
	var host container.HostConfig
	request.HostConfigModifier(&host)
	if len(host.PortBindings) != 2 || len(request.ExposedPorts) != 2 {
		t.Fatalf("bound %v, exposed %v", host.PortBindings, request.ExposedPorts)
	}
	for port, bindings := range host.PortBindings {
		if len(bindings) != 1 || bindings[0].HostIP.String() != "127.0.0.1" {
			t.Errorf("port %v is bound to %v", port, bindings)
		}
	}
	if request.WaitingFor != nil {
		t.Error("a wait strategy would dial the host that testcontainers picks")
	}
}

func TestAbandoned(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		pid, scope string
		state      container.ContainerState
		age        time.Duration
		want       bool
	}{
		"dead owner":            {"2", "here", container.StateRunning, 0, true},
		"live owner":            {"1", "here", container.StateRunning, 99 * time.Hour, false},
		"live owner, crashed":   {"1", "here", container.StateExited, time.Hour, false},
		"unseen owner":          {"2", "there", container.StateRunning, 99 * time.Hour, false},
		"unseen owner, stopped": {"2", "there", container.StateExited, 25 * time.Hour, true},
		"not ours":              {"", "here", container.StateExited, 25 * time.Hour, false},
	} {
		summary := container.Summary{
			Labels: map[string]string{pidLabel: c.pid, scopeLabel: c.scope}, State: c.state, Created: now.Add(-c.age).Unix(),
		}
		if got := abandoned(summary, "here", now, func(pid int32) bool { return pid != 1 }); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestProcessGone(t *testing.T) {
	if processGone(int32(os.Getpid())) {
		t.Error("this process is gone")
	}
	child := exec.Command("true")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	pid := int32(child.Process.Pid)
	for deadline := time.Now().Add(time.Minute); !processGone(pid); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a zombie counts as alive")
		}
	}
	if err := child.Wait(); err != nil || !processGone(pid) {
		t.Errorf("a reaped process counts as alive (%v)", err)
	}
}

func TestTagFollowsRecipeBaseAndVersion(t *testing.T) {
	tag := func(version, base, own, other string) string {
		files := fstest.MapFS{
			"recipes/base/Dockerfile":   {Data: []byte(base)},
			"recipes/mysql/fetch.sh":    {Data: []byte(own)},
			"recipes/rocketmq/fetch.sh": {Data: []byte(other)},
		}
		return recipe{files: files, name: "mysql", version: version, base: &recipe{files: files, name: "base"}}.tag()
	}
	first := tag("8.4", "a", "a", "a")
	if first == tag("8.0", "a", "a", "a") || first == tag("8.4", "b", "a", "a") || first == tag("8.4", "a", "b", "a") {
		t.Error("a change left the tag as it was")
	}
	if first != tag("8.4", "a", "a", "b") {
		t.Error("another recipe changed the tag")
	}
}

func TestMissingToolsAreAllNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	wantError(t, mySQLImages("8.4").standIn.checkTools(), "micromamba is not on PATH", "mmdebstrap is not on PATH")
}

func TestLastLinesKeepTheCause(t *testing.T) {
	got := lastLines(strings.Repeat("old\n", 50) + "BindException: in use\x1b[0m\n" + strings.Repeat("\tat frame\n", 50))
	if !strings.HasSuffix(got, "BindException: in use") || strings.Count(got, "\n") != 19 {
		t.Errorf("got %q", got)
	}
}
