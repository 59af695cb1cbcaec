package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTimersAreRefusedOnAnOldBrokerBeforeAnythingStarts(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	status, _, stderr := command(t, "run", "timeouts", "--rocketmq", "4.9.7", "--out", out)
	if status != exitError || !strings.Contains(stderr, "RocketMQ 4") || !strings.Contains(stderr, "timers need 5.0") {
		t.Errorf("exit status %d, and %q", status, stderr)
	}
	if _, err := os.Stat(out); err == nil {
		t.Error("it began a run folder")
	}
}
