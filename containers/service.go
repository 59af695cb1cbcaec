package containers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Service is a running container of a program under test. Reading it gives its
// output, to the end.
type Service struct {
	io.Reader
	engine *engine
	id     string
}

// RunService starts an image, which it pulls if need be, on the host's network,
// so that it can reach ports on loopback. command, if any, replaces the image's
// own; env holds NAME=value. The caller must Wait.
func RunService(ctx context.Context, image string, command, env []string) (*Service, error) {
	e, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	if !e.has(ctx, image) {
		if choice, _ := chosenImages(); choice == localImage {
			return nil, fmt.Errorf("the engine has no image %s, and %s=local forbids a pull", image, imagesVariable)
		}
		if err := e.pull(ctx, image, pullStall); err != nil {
			return nil, fmt.Errorf("pull %s: %w", image, err)
		}
	}
	ctx = context.WithoutCancel(ctx) // from here on, only Wait removes it
	created, err := e.ContainerCreate(ctx, client.ContainerCreateOptions{
		Config:     &container.Config{Image: image, Cmd: command, Env: env, Labels: ownerLabels()},
		HostConfig: &container.HostConfig{NetworkMode: "host"},
	})
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", image, err)
	}
	output, printer := io.Pipe()
	s := &Service{Reader: output, engine: e, id: created.ID}
	var logs io.ReadCloser
	if _, err = e.ContainerStart(ctx, s.id, client.ContainerStartOptions{}); err == nil {
		logs, err = e.ContainerLogs(ctx, s.id, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Follow: true})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", image, err), s.remove())
	}
	go func() {
		_, err := stdcopy.StdCopy(printer, printer, logs)
		printer.CloseWithError(errors.Join(err, logs.Close()))
	}()
	return s, nil
}

// Signal acts on all of the container's processes. It takes SIGSTOP, SIGCONT and SIGKILL.
func (s *Service) Signal(sig syscall.Signal) (err error) {
	ctx := context.Background()
	switch sig {
	case syscall.SIGSTOP:
		_, err = s.engine.ContainerPause(ctx, s.id, client.ContainerPauseOptions{})
	case syscall.SIGCONT:
		_, err = s.engine.ContainerUnpause(ctx, s.id, client.ContainerUnpauseOptions{})
	default:
		_, err = s.engine.ContainerKill(ctx, s.id, client.ContainerKillOptions{})
	}
	return err
}

// Wait returns how the container ended, once it has, and removes it.
func (s *Service) Wait() (err error) {
	waiting := s.engine.ContainerWait(context.Background(), s.id, client.ContainerWaitOptions{})
	select {
	case ended := <-waiting.Result:
		if ended.StatusCode != 0 {
			err = fmt.Errorf("exit status %d", ended.StatusCode)
		}
	case err = <-waiting.Error:
	}
	return errors.Join(err, s.remove())
}

func (s *Service) remove() error {
	_, err := s.engine.ContainerRemove(context.Background(), s.id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	return err
}
