//go:build unix

package proc_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/internal/proc"
)

// family is a child with a grandchild. Both keep the named pipe $LIFE open, so
// its end shows that both are dead, reaped or not.
const family = `exec 3>"$LIFE"; sleep 120 & echo $$; wait`

func shell(t *testing.T, script string, spec proc.Spec) *proc.Process {
	t.Helper()
	spec.Command = []string{"sh", "-c", script}
	p, err := proc.Start(spec)
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	return p
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 5*time.Millisecond, what)
}

// lifeline returns the setting for family, and a wait for its death.
func lifeline(t *testing.T) (env string, awaitDeath func()) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "life")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	ended := make(chan error, 1)
	go func() {
		pipe, err := os.Open(path)
		if err == nil {
			_, err = io.Copy(io.Discard, pipe)
			_ = pipe.Close()
		}
		ended <- err
	}()
	return "LIFE=" + path, func() {
		select {
		case err := <-ended:
			require.NoError(t, err)
		case <-time.After(time.Minute):
			t.Fatal("a descendant is still alive")
		}
	}
}

func pidIn(t *testing.T, p *proc.Process) int {
	t.Helper()
	eventually(t, "a process id is printed", func() bool { return p.Tail() != "" })
	pid, err := strconv.Atoi(p.Tail())
	require.NoError(t, err)
	return pid
}

func TestOutputEnvironmentAndExit(t *testing.T) {
	t.Setenv("INHERITED", "kept")
	t.Setenv("TOKEN", "old")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "here"), nil, 0o600))
	var log bytes.Buffer
	p := shell(t, `ls; echo $INHERITED $TOKEN; printf hunt; sleep 0.05; printf 'er2 hun' >&2; exit 7`,
		proc.Spec{Dir: dir, Env: []string{"TOKEN=hunter2"}, Log: &log, Secrets: []string{"hunter2"}})
	<-p.Exited()
	require.Equal(t, "here\nkept ***\n*** hun", log.String())
	require.Equal(t, log.String(), p.Tail())
	require.EqualError(t, p.Err(), "exit status 7")
	require.ErrorIs(t, p.Pause(), os.ErrProcessDone)
}

func TestTailIsTheLastLines(t *testing.T) {
	p := shell(t, "seq 100000", proc.Spec{})
	<-p.Exited()
	require.NoError(t, p.Err())
	lines := strings.Split(p.Tail(), "\n")
	require.Equal(t, []string{"99981", "100000"}, []string{lines[0], lines[len(lines)-1]})
}

func TestKillTakesThePausedGroup(t *testing.T) {
	life, awaitDeath := lifeline(t)
	p := shell(t, family, proc.Spec{Env: []string{life}})
	pid := pidIn(t, p)
	group, err := syscall.Getpgid(pid)
	require.NoError(t, err)
	require.Equal(t, pid, group)
	require.NoError(t, p.Pause())
	require.NoError(t, p.Err())
	p.Kill()
	require.EqualError(t, p.Err(), "signal: killed")
	awaitDeath()
}

func TestGrandchildDiesWhenTheChildExits(t *testing.T) {
	life, awaitDeath := lifeline(t)
	<-shell(t, `exec 3>"$LIFE"; sleep 120 &`, proc.Spec{Env: []string{life}}).Exited()
	awaitDeath()
}

func TestPauseAndResume(t *testing.T) {
	flag := filepath.Join(t.TempDir(), "go")
	p := shell(t, `echo $$; until [ -e "$FLAG" ]; do sleep 0.01; done`, proc.Spec{Env: []string{"FLAG=" + flag}})
	pidIn(t, p)
	require.NoError(t, p.Pause())
	require.NoError(t, os.WriteFile(flag, nil, 0o600))
	select {
	case <-p.Exited():
		t.Fatal("it ran while paused")
	case <-time.After(100 * time.Millisecond):
	}
	require.NoError(t, p.Resume())
	<-p.Exited()
	require.NoError(t, p.Err())
}

// The test runs itself as the harness that is killed.
func TestNothingOutlivesAKilledHarness(t *testing.T) {
	if mode := os.Getenv("PROC_TEST_HARNESS"); mode != "" {
		p := shell(t, family, proc.Spec{})
		pidIn(t, p)
		if mode == "paused" {
			require.NoError(t, p.Pause())
		}
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		<-p.Exited()
	}
	for _, mode := range []string{"running", "paused"} {
		life, awaitDeath := lifeline(t)
		harness := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		harness.Env = append(os.Environ(), life, "PROC_TEST_HARNESS="+mode)
		require.EqualError(t, harness.Run(), "signal: killed")
		awaitDeath()
	}
}

func TestStartNamesTheCause(t *testing.T) {
	_, err := proc.Start(proc.Spec{})
	require.ErrorContains(t, err, "empty")
	_, err = proc.Start(proc.Spec{Command: []string{"no-such-hunter2"}, Secrets: []string{"hunter2"}})
	require.ErrorContains(t, err, `"no-such-***": executable file not found`)
	_, err = proc.Start(proc.Spec{Command: []string{"sh"}, Dir: filepath.Join(t.TempDir(), "gone")})
	require.ErrorContains(t, err, "working directory")
}

func TestFreePortCanBeBound(t *testing.T) {
	port, err := proc.FreePort()
	require.NoError(t, err)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	require.NoError(t, err)
	require.NoError(t, listener.Close())
}
