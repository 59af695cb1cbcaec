package proc

import (
	"io"
	"syscall"
)

// Remote is a process that something else has started, such as a container's.
type Remote interface {
	// Read gives its output, and ends when it does.
	io.Reader
	Signal(syscall.Signal) error
	// Wait returns how it ended, once it has, and frees what it held.
	Wait() error
}

// Adopt treats a remote process as a child. Of spec it uses Log and Secrets.
func Adopt(remote Remote, spec Spec) *Process {
	p := &Process{send: remote.Signal, output: output{log: spec.Log}, exited: make(chan struct{})}
	go func() {
		p.output.drain(remote, spec.Secrets)
		p.err = remote.Wait()
		close(p.exited)
	}()
	return p
}
