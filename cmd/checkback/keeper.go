package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/load"
	"github.com/checkback/checkback/load/scenario"
)

// The keeper is the background process behind "stack up". It owns the containers,
// and lets traffic through at the taps' ports. A run borrows those ports for as
// long as it keeps its connection to the keeper's socket open.

// What can be asked of the keeper, in one byte.
const (
	askDescribe = 'i'
	askBorrow   = 'b'
	askDown     = 'd'
)

// keeperAnswer is the keeper's answer to any request.
type keeperAnswer struct {
	Stack   load.Stack
	Refusal string
}

var errNoKeeper = errors.New("no stack is up; `checkback stack up` starts one")

// keeperPath names a file in a folder that only this user can enter.
func keeperPath(name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "checkback", "stack")
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o700)
}

// askKeeper returns the open connection with the answer.
func askKeeper(request byte) (load.Stack, net.Conn, error) {
	path, err := keeperPath("socket")
	if err != nil {
		return load.Stack{}, nil, err
	}
	conn, err := net.DialTimeout("unix", path, 5*time.Second)
	if err != nil {
		return load.Stack{}, nil, errNoKeeper
	}
	var answer keeperAnswer
	if _, err = conn.Write([]byte{request}); err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	if err == nil && answer.Refusal != "" {
		err = errors.New(answer.Refusal)
	}
	if err != nil {
		conn.Close()
		return load.Stack{}, nil, fmt.Errorf("the stack that is up: %w", err)
	}
	answer.Stack.RunImage = runImage
	return answer.Stack, conn, nil
}

func borrowStack() (on load.Stack, giveBack func(), err error) {
	on, conn, err := askKeeper(askBorrow)
	if errors.Is(err, errNoKeeper) {
		err = fmt.Errorf("the target has a url, so its service must already run against a stack, but %w", err)
	}
	return on, func() { conn.Close() }, err
}

type keeper struct {
	stack load.Stack
	down  context.CancelCauseFunc

	lent     sync.Mutex
	stopPass func()
}

// keep starts a stack, and serves until it is asked to take it down or ctx ends.
func keep(ctx context.Context, brokerVersion string, progress io.Writer) error {
	socket, err := keeperPath("socket")
	if err != nil {
		return err
	}
	lock := flock.New(socket + ".lock")
	if mine, err := lock.TryLock(); !mine {
		return errors.Join(errors.New("another stack is starting"), err)
	}
	defer lock.Close()

	var config load.Config
	if config.Scenario, err = scenario.LoadScenario("release"); err != nil {
		return err
	}
	servers, err := startStack(ctx, brokerVersion, config, func(line string) { fmt.Fprintln(progress, line) })
	defer servers.stop(noLog, progress)
	if err != nil {
		return err
	}
	k := &keeper{stack: servers.forLoad()}
	ctx, k.down = context.WithCancelCause(ctx)
	defer k.down(nil)
	var ports [3]int
	for i := range ports {
		if ports[i], err = proc.FreePort(); err != nil {
			return err
		}
	}
	k.stack.Use = load.Kept
	k.stack.Ports = load.Ports{NameServer: ports[0], MySQL: ports[1], Brokers: map[string]int{servers.rocketMQ.Broker(): ports[2]}}
	if k.stopPass, err = k.stack.Pass(ctx); err != nil {
		return err
	}

	_ = os.Remove(socket) // of a keeper that was killed; the lock shows that none lives
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return nil // it was closed
		}
		go k.serve(ctx, conn)
	}
}

func (k *keeper) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var request [1]byte
	if _, err := conn.Read(request[:]); err != nil {
		return
	}
	answer := keeperAnswer{Stack: k.stack}
	if request[0] != askDescribe {
		if !k.lent.TryLock() {
			_ = json.NewEncoder(conn).Encode(keeperAnswer{Refusal: "a run is using it"})
			return
		}
		k.stopPass()
	}
	_ = json.NewEncoder(conn).Encode(answer)
	switch request[0] {
	case askDown:
		k.down(nil)
		select {} // the connection closes when the process ends, with the containers gone
	case askBorrow:
		_, _ = io.Copy(io.Discard, conn)
		var err error
		if k.stopPass, err = k.stack.Pass(ctx); err != nil {
			k.down(err)
			return
		}
		k.lent.Unlock()
	}
}
