//go:build stack

package main

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results"
)

var (
	seeds    = flag.Int("seeds", 1, "how many seeds each verdict is checked on")
	keepRuns = flag.String("runs", "", "keep the run folders under this `folder`")
)

// asCommand makes the test binary behave as the command, so that tests can send
// it signals and it can start itself as a built-in target.
const asCommand = "CHECKBACK_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func eachSeed(t *testing.T, test func(t *testing.T, seed string)) {
	for seed := 1; seed <= *seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, fmt.Sprint(seed)) })
	}
}

// launched is a "checkback run" in a process of its own, in an empty folder.
type launched struct {
	t       *testing.T
	cmd     *exec.Cmd
	dir     string
	lines   *bufio.Scanner
	printed strings.Builder
	wait    func() int
}

func launch(t *testing.T, args ...string) *launched {
	t.Helper()
	l := &launched{t: t, dir: filepath.Join(t.TempDir(), "run")}
	if *keepRuns != "" {
		l.dir = filepath.Join(*keepRuns, strings.ReplaceAll(t.Name(), "/", "-"))
	}
	l.cmd = exec.Command(executable(t), append([]string{"run", "--out", l.dir}, args...)...)
	l.cmd.Dir, l.cmd.Env = t.TempDir(), append(os.Environ(), asCommand+"=1")
	output, err := l.cmd.StdoutPipe()
	check(t, err)
	l.cmd.Stderr, l.lines = l.cmd.Stdout, bufio.NewScanner(output)
	check(t, l.cmd.Start())
	l.wait = sync.OnceValue(func() int {
		for l.lines.Scan() {
			fmt.Fprintln(&l.printed, l.lines.Text())
		}
		_ = l.cmd.Wait() // the exit status is what matters
		return l.cmd.ProcessState.ExitCode()
	})
	t.Cleanup(func() {
		if l.interrupt(); t.Failed() {
			t.Logf("checkback printed:\n%s", &l.printed)
		}
	})
	return l
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await reads up to a line that matches, and returns the first submatch.
func (l *launched) await(pattern string) string {
	l.t.Helper()
	for re := regexp.MustCompile(pattern); l.lines.Scan(); {
		fmt.Fprintln(&l.printed, l.lines.Text())
		if match := re.FindStringSubmatch(l.lines.Text()); match != nil {
			return match[len(match)-1]
		}
	}
	l.t.Fatalf("checkback ended with no line like %s", pattern)
	return ""
}

// interrupt presses Ctrl-C and returns the exit status.
func (l *launched) interrupt() int {
	_ = l.cmd.Process.Signal(os.Interrupt) // it may have ended
	return l.wait()
}

// kept is the stack of a run with --keep.
type kept struct {
	nameServer, dsn string
	db              *sql.DB
}

func (l *launched) kept() kept {
	k := kept{nameServer: l.await(`^Name server: (.*)`), dsn: l.await(`^MySQL: (.*)`)}
	var err error
	k.db, err = sql.Open("mysql", k.dsn)
	check(l.t, err)
	l.t.Cleanup(func() { k.db.Close() })
	return k
}

func (k kept) count(t *testing.T, from string) (n int) {
	t.Helper()
	check(t, k.db.QueryRow("SELECT COUNT(*) FROM "+from).Scan(&n))
	return n
}

func (l *launched) summary() (s oracles.Summary) {
	l.t.Helper()
	text, err := os.ReadFile(filepath.Join(l.dir, "summary.json"))
	check(l.t, err)
	check(l.t, json.Unmarshal(text, &s))
	return s
}

// events returns the history's events by id; those with none are under "".
func (l *launched) events() map[string][]history.Event {
	byID := map[string][]history.Event{}
	check(l.t, history.ReadFile(filepath.Join(l.dir, results.HistoryFile), func(e *history.Event) {
		byID[e.ID] = append(byID[e.ID], *e)
	}))
	return byID
}
