//go:build unix

// Package proc runs a child process that can be killed and paused together
// with its descendants, never outlives this program, and leaks no secret into
// its log.
package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// strayWait bounds the wait for the end of the output, which a descendant that
// left the process group can put off for ever.
const strayWait = 2 * time.Second

// Spec says what to run.
type Spec struct {
	// Command is the program and its arguments. A bare name is looked up in
	// this program's PATH; a relative path is relative to Dir.
	Command []string
	Dir     string
	// Env holds KEY=value pairs that are added to this program's environment,
	// and override it.
	Env []string
	// Log, if not nil, gets standard output and standard error, from one
	// goroutine, and nothing after Exited is closed.
	Log io.Writer
	// Secrets are masked in Log, Tail and errors.
	Secrets []string
}

// Process is a child and its process group. Its methods may be called
// concurrently. A descendant that leaves the group, as a daemon does, is out of
// its reach.
type Process struct {
	send   func(syscall.Signal) error
	output output
	exited chan struct{}
	err    error // set before exited is closed

	mu   sync.Mutex
	gone bool // the group's number may now be another's
}

// Start runs the command in a process group of its own, so that Ctrl-C at the
// terminal does not reach it. When it exits, the rest of its group is killed.
func Start(spec Spec) (*Process, error) {
	if len(spec.Command) == 0 || spec.Command[0] == "" {
		return nil, errors.New("the command is empty")
	}
	p, err := start(spec)
	if err != nil {
		return nil, errors.New(Mask(fmt.Sprintf("start %s: %v", spec.Command[0], err), spec.Secrets))
	}
	return p, nil
}

func start(spec Spec) (*Process, error) {
	if spec.Dir != "" {
		// Otherwise a missing folder is reported as a missing program.
		if _, err := os.Stat(spec.Dir); err != nil {
			return nil, fmt.Errorf("working directory: %w", err)
		}
	}
	guard, err := startGuard()
	if err != nil {
		return nil, err
	}
	printed, printer, err := os.Pipe()
	if err != nil {
		guard.dismiss()
		return nil, err
	}
	cmd := exec.Command(spec.Command[0], spec.Command[1:]...)
	cmd.Dir = spec.Dir
	cmd.Env = append(cmd.Environ(), spec.Env...)
	cmd.Stdout, cmd.Stderr = printer, printer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err = cmd.Start()
	_ = printer.Close()
	if err != nil {
		guard.dismiss()
		_ = printed.Close()
		return nil, err
	}
	group := cmd.Process.Pid
	send := func(sig syscall.Signal) error { return os.NewSyscallError("kill", syscall.Kill(-group, sig)) }
	p := &Process{send: send, output: output{log: spec.Log}, exited: make(chan struct{})}
	err = guard.watch(group)
	go p.supervise(cmd, guard, printed, spec.Secrets)
	if err != nil {
		p.Kill()
		return nil, fmt.Errorf("guard the process: %w", err)
	}
	return p, nil
}

func (p *Process) supervise(cmd *exec.Cmd, guard *guard, printed *os.File, secrets []string) {
	var draining sync.WaitGroup
	draining.Go(func() { p.output.drain(printed, secrets) })
	p.err = cmd.Wait()

	p.mu.Lock()
	_ = p.send(syscall.SIGKILL)
	p.gone = true
	p.mu.Unlock()
	guard.dismiss()

	_ = printed.SetReadDeadline(time.Now().Add(strayWait))
	draining.Wait()
	_ = printed.Close()
	close(p.exited)
}

// Kill sends SIGKILL to the group, paused or not, and waits for Exited.
func (p *Process) Kill() {
	_ = p.signal(syscall.SIGKILL)
	<-p.exited
}

// Pause freezes the group. It fails if the process has exited.
func (p *Process) Pause() error { return p.signal(syscall.SIGSTOP) }

// Resume undoes Pause. It fails if the process has exited.
func (p *Process) Resume() error { return p.signal(syscall.SIGCONT) }

func (p *Process) signal(sig syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gone {
		return os.ErrProcessDone
	}
	return p.send(sig)
}

// Exited is closed once the process has ended and its output is all in Log.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Err says how the process ended, as an *exec.ExitError. It is nil while the
// process runs, and after exit status 0.
func (p *Process) Err() error {
	select {
	case <-p.exited:
		return p.err
	default:
		return nil
	}
}

// Tail returns the last lines of output, masked, for an error message.
func (p *Process) Tail() string { return p.output.tail() }
