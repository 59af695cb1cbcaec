package containers

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/shirou/gopsutil/v4/process"
)

// Labels that name the process a container belongs to.
const (
	pidLabel   = "checkback.owner.pid"
	scopeLabel = "checkback.owner.scope"
)

// pidScope names the set of processes whose ids mean something to this one.
func pidScope() string {
	hostname, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid") // Linux only
	return hostname + " " + namespace
}

func ownerLabels() map[string]string {
	return map[string]string{pidLabel: strconv.Itoa(os.Getpid()), scopeLabel: pidScope()}
}

// removeAbandoned removes the containers of dead runs. A failure costs only
// resources, and another run may be removing the same ones, so none is reported.
func (e *engine) removeAbandoned(ctx context.Context, progress func(string)) {
	list, err := e.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", pidLabel)})
	if err != nil {
		return
	}
	for _, c := range list.Items {
		if !abandoned(c, pidScope(), time.Now(), processGone) {
			continue
		}
		if _, err := e.ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true}); err == nil {
			progress(fmt.Sprintf("removed container %.12s, left by a run that was killed", c.ID))
		}
	}
}

// abandoned reports whether a container is certainly of no use to a live run.
// Where its owner cannot be seen, it must have stopped and be a day old.
func abandoned(c container.Summary, scope string, now time.Time, gone func(pid int32) bool) bool {
	pid, err := strconv.ParseInt(c.Labels[pidLabel], 10, 32)
	if err != nil {
		return false
	}
	if c.Labels[scopeLabel] == scope && gone(int32(pid)) {
		return true
	}
	return c.State == container.StateExited && now.Sub(time.Unix(c.Created, 0)) > 24*time.Hour
}

// processGone is false when in doubt.
func processGone(pid int32) bool {
	exists, err := process.PidExists(pid)
	if err != nil || !exists {
		return err == nil
	}
	status, _ := (&process.Process{Pid: pid}).Status()
	return slices.Contains(status, process.Zombie)
}
