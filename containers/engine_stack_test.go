//go:build stack

package containers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"golang.org/x/sync/errgroup"
)

func testEngine(t *testing.T) *engine {
	t.Helper()
	e, err := connect(t.Context())
	must(t, err)
	return e
}

func containersOf(t *testing.T, pid int) (ids []string) {
	t.Helper()
	list, err := testEngine(t).ContainerList(t.Context(), client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", fmt.Sprint(pidLabel, "=", pid), scopeLabel+"="+pidScope()),
	})
	must(t, err)
	for _, c := range list.Items {
		ids = append(ids, c.ID)
	}
	return ids
}

func ownContainers(t *testing.T) []string { return containersOf(t, os.Getpid()) }

// TestMain turns the test binary into a run that waits to be killed.
func TestMain(m *testing.M) {
	if os.Getenv("CHECKBACK_TEST_VICTIM") == "" {
		os.Exit(m.Run())
	}
	_, err := connect(context.Background())
	if err == nil && !testcontainers.ReadConfig().Config.RyukDisabled {
		err = errors.New("Ryuk is on")
	}
	if err == nil {
		_, err = RunMySQL(context.Background())
	}
	fmt.Println("started:", err)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestStackNextRunRemovesOnlyDeadRunsContainers(t *testing.T) {
	victim := exec.CommandContext(t.Context(), os.Args[0])
	// It also shows that a run needs none of testcontainers' variables.
	victim.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TESTCONTAINERS_") }), "CHECKBACK_TEST_VICTIM=1")
	stdin, err := victim.StdinPipe()
	must(t, err)
	defer stdin.Close()
	stdout, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "started: <nil>\n" {
		t.Fatalf("the other run said %q", line)
	}

	db := startMySQL(t)
	if len(containersOf(t, victim.Process.Pid)) != 1 {
		t.Fatal("a live run lost its container")
	}
	must(t, victim.Process.Kill())
	wantError(t, victim.Wait(), "killed")
	startMySQL(t)
	if left := containersOf(t, victim.Process.Pid); len(left) > 0 {
		t.Errorf("a dead run's containers are still there: %v", left)
	}
	must(t, db.logIn(t.Context()))
}

func TestStackTakenPortIsDrawnAgain(t *testing.T) {
	taken, err := net.Listen("tcp", address(0))
	must(t, err)
	defer taken.Close()
	draw := drawPort
	defer func() { drawPort = draw }()
	drawPort = func() int {
		drawPort = draw
		return taken.Addr().(*net.TCPAddr).Port
	}
	if db := startMySQL(t); db.Addr() == taken.Addr().String() || len(ownContainers(t)) != 1 {
		t.Errorf("MySQL is at %s, in containers %v", db.Addr(), ownContainers(t))
	}
}

// unbuiltStandIn is a small recipe whose image does not exist yet.
func unbuiltStandIn(t *testing.T, fetch string) recipe {
	r := recipe{name: "test", version: fmt.Sprint(time.Now().UnixNano()), tool: "sh", files: fstest.MapFS{
		"recipes/test/fetch.sh":   {Data: []byte(fetch)},
		"recipes/test/Dockerfile": {Data: []byte("FROM scratch\nCOPY fetched /\n")},
	}}
	t.Cleanup(func() {
		_, _ = testEngine(t).ImageRemove(context.Background(), r.tag(), client.ImageRemoveOptions{PruneChildren: true})
	})
	return r
}

func TestStackFirstBuildsTakeTurns(t *testing.T) {
	e, tally := testEngine(t), filepath.Join(t.TempDir(), "tally")
	t.Setenv("TALLY", tally)
	r := unbuiltStandIn(t, `echo fetched | tee fetched >>"$TALLY"`)
	var builds errgroup.Group
	for range 4 {
		builds.Go(func() error { return e.build(t.Context(), r) })
	}
	must(t, builds.Wait())
	if got, err := os.ReadFile(tally); string(got) != "fetched\n" || !e.has(t.Context(), r.tag()) {
		t.Errorf("want one fetch and an image; got %q, %v", got, err)
	}
}

func TestStackFailedBuildNamesItsCause(t *testing.T) {
	e := testEngine(t)
	wantError(t, e.build(t.Context(), unbuiltStandIn(t, "echo no such release; exit 1")), "could not fetch", "no such release")
	wantError(t, e.build(t.Context(), unbuiltStandIn(t, "true")), "COPY", "fetched")
}

func TestStackFailedPullTurnsToStandIn(t *testing.T) {
	e, ctx := testEngine(t), t.Context()
	// One registry accepts connections and says nothing; the other refuses them.
	silent, err := net.Listen("tcp", address(0))
	must(t, err)
	defer silent.Close()
	closed, err := net.Listen("tcp", address(0))
	must(t, err)
	must(t, closed.Close())

	const fetch = "echo $VERSION >fetched"
	_, err = e.obtain(ctx, imageSource{closed.Addr().String() + "/server:1", unbuiltStandIn(t, fetch)}, officialImage, func(string) {})
	wantError(t, err, "pull "+closed.Addr().String())

	for registry, cause := range map[net.Addr]string{silent.Addr(): errSilentRegistry.Error(), closed.Addr(): "refused"} {
		var said strings.Builder
		source := imageSource{registry.String() + "/server:1", unbuiltStandIn(t, fetch)}
		image, err := e.obtain(ctx, source, eitherImage, func(line string) { said.WriteString(line) })
		must(t, err)
		if image != source.standIn.tag() || !e.has(ctx, image) || !strings.Contains(said.String(), cause) {
			t.Errorf("got image %s after saying %q", image, &said)
		}
	}
}
