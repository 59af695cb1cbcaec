//go:build unix

package proc

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// guardScript is told a process group, waits for its input to end, and kills
// the group. It ignores the signals with which a terminal or a CI job ends
// everything in sight.
const guardScript = `trap '' HUP INT TERM; read group || exit; read never; kill -s KILL -- "-$group"`

// guard is a shell that kills a process group when this program dies, however
// it dies: the kernel then closes the pipe that the shell is reading.
//
// Linux's parent-death signal would not do. It reaches no grandchild, fires
// when the starting thread ends, and does not exist on macOS. The guard has a
// group of its own, so that it stays awake while the guarded one is paused.
type guard struct {
	shell *exec.Cmd
	input io.WriteCloser
}

func startGuard() (*guard, error) {
	shell := exec.Command("/bin/sh", "-c", guardScript, "checkback-guard")
	shell.Env = []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the shell that guards child processes: %w", err)
	}
	return &guard{shell, input}, nil
}

func (g *guard) watch(group int) error {
	_, err := fmt.Fprintln(g.input, group)
	return err
}

// dismiss ends the guard without letting it act.
func (g *guard) dismiss() {
	_ = g.shell.Process.Kill()
	_ = g.shell.Wait()
}
