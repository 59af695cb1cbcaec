//go:build stack

package results

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/oracles"
)

// These tests need Chromium, Java and Maven, but no containers.

func runTool(t *testing.T, name string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = t.TempDir(), &out, &errs, 10*time.Second
	require.NoError(t, cmd.Run(), "%s printed:\n%s%s", name, &out, &errs)
	return out.String(), errs.String()
}

func chromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("Chromium is not installed; run scripts/chromium.sh")
	return ""
}

// browse opens a file in a browser that can resolve no host. It returns the
// document as the browser built it, and what reached the console.
func browse(t *testing.T, path string) (document string, console []string) {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + t.TempDir(), "--enable-logging=stderr", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it refuses to start as root otherwise
	}
	document, log := runTool(t, chromium(t), append(args, (&url.URL{Scheme: "file", Path: path}).String())...)
	return document, regexp.MustCompile(`(?m):CONSOLE.*$`).FindAllString(log, -1)
}

func TestStackPagesOpenOfflineInChromium(t *testing.T) {
	var reports []*oracles.Report
	var dir string
	for _, s := range []story{passing(), interrupted(), hostile()} {
		var r *oracles.Report
		dir, r = s.store(t)
		document, console := browse(t, filepath.Join(dir, PageFile))
		require.Empty(t, console)
		require.Contains(t, document, verdictSentence(r))
		assertFiguresEqualSummary(t, document, dir)
		assertInert(t, document)
		reports = append(reports, r)
	}
	page := filepath.Join(dir, "compare.html")
	must(t, Compare(reports[0], reports[2]).WritePage(page, "base", hostileText))
	document, console := browse(t, page)
	require.Empty(t, console)
	assertInert(t, document)

	// A page that did ask for anything would be noticed.
	must(t, os.WriteFile(page, []byte(strings.Replace(contentOf(t, page), "<body>", `<body><img src="other.png">`, 1)), 0o600))
	_, console = browse(t, page)
	require.NotEmpty(t, console)
}

func TestStackJavaReadsTheIntervalLog(t *testing.T) {
	dir, r := noisy(1, 0).store(t)
	jars := t.TempDir()
	runTool(t, "mvn", "--batch-mode", "--quiet", "dependency:copy", "-Dartifact=org.hdrhistogram:HdrHistogram:2.2.2", "-DoutputDirectory="+jars)
	source, err := filepath.Abs("testdata/ReadLog.java")
	must(t, err)
	printed, _ := runTool(t, "java", "-cp", filepath.Join(jars, "*"), source, filepath.Join(dir, "latency.hlog"))

	lines := strings.Split(strings.TrimSpace(printed), "\n")
	require.Len(t, lines, len(r.Latency))
	for _, line := range lines {
		var measure oracles.Measure
		var got oracles.Latency
		_, err := fmt.Sscan(line, &measure, &got.Count, &got.P50, &got.P90, &got.P99, &got.P999, &got.Max)
		must(t, err)
		want := r.Latency[measure]
		require.Equal(t, want.Count, got.Count, line)
		// Each side rounds to three significant digits.
		require.InEpsilonSlice(t, []float64{want.P50, want.P90, want.P99, want.P999, want.Max}, []float64{got.P50, got.P90, got.P99, got.P999, got.Max}, 0.002, line)
	}
}
