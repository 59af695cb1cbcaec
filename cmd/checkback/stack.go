package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/checkback/checkback/containers"
	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/load"
)

// stack is the containers that checkback has started. Any of them may be missing.
type stack struct {
	rocketMQ       *containers.RocketMQ
	mySQL, replica *containers.MySQL
}

// startStack returns what must be stopped even with an error.
func startStack(ctx context.Context, brokerVersion string, config load.Config, say func(string)) (*stack, error) {
	s, began := &stack{}, time.Now()
	group, starting := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		s.rocketMQ, err = containers.RunRocketMQ(starting, containers.WithVersion(brokerVersion),
			containers.WithBrokerSettings(config.Scenario.Broker.Settings()), containers.WithProgress(say))
		return err
	})
	group.Go(func() (err error) {
		s.mySQL, err = containers.RunMySQL(starting, containers.WithProgress(say))
		if err == nil && config.NeedsReplica() {
			s.replica, err = s.mySQL.RunReplica(starting)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return s, err
	}
	say(fmt.Sprintf("RocketMQ %s and MySQL %s are up after %.1f s", s.rocketMQ.Version(), s.mySQL.Version(), time.Since(began).Seconds()))
	return s, nil
}

func (s *stack) forLoad() load.Stack {
	server := func(db *containers.MySQL) *load.MySQL {
		if db == nil {
			return nil
		}
		return &load.MySQL{Addr: db.Addr(), Database: db.Database(), User: db.User(), Password: db.Password(), AdminDSN: db.RootDSN()}
	}
	return load.Stack{
		Use:         load.Fresh,
		RunImage:    runImage,
		NameServer:  s.rocketMQ.NameServer(),
		MySQL:       *server(s.mySQL),
		Replica:     server(s.replica),
		KillBroker:  load.Switch{Begin: s.rocketMQ.KillBroker, End: s.rocketMQ.StartBroker},
		PauseBroker: load.Switch{Begin: s.rocketMQ.PauseBroker, End: s.rocketMQ.ResumeBroker},
		KillMySQL:   load.Switch{Begin: s.mySQL.Kill, End: s.mySQL.Start},
		Versions:    map[string]string{"checkback": version(), "rocketmq": s.rocketMQ.Version(), "mysql": s.mySQL.Version()},
	}
}

func runImage(ctx context.Context, image string, command, env []string) (proc.Remote, error) {
	return containers.RunService(ctx, image, command, env)
}

func (s *stack) describe(w io.Writer) {
	fmt.Fprintf(w, "\nName server: %s\nMySQL: %s\nThey and the service stay up until Ctrl-C.\n", s.rocketMQ.NameServer(), s.mySQL.DSN())
}

// server is what the containers have in common.
type server interface {
	WriteLogs(context.Context, io.Writer) error
	Terminate(context.Context) error
}

// stop saves each server's log where open says, and removes its container.
func (s *stack) stop(open func(name string) (io.WriteCloser, error), stderr io.Writer) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var group errgroup.Group
	stop := func(name string, running server) {
		group.Go(func() error {
			log, err := open(name)
			if err == nil {
				err = errors.Join(running.WriteLogs(ctx, log), log.Close())
			}
			return errors.Join(err, running.Terminate(ctx))
		})
	}
	if s.rocketMQ != nil {
		stop("rocketmq", s.rocketMQ)
	}
	if s.mySQL != nil {
		stop("mysql", s.mySQL)
	}
	if s.replica != nil {
		stop("mysql-replica", s.replica)
	}
	if err := group.Wait(); err != nil {
		fmt.Fprintln(stderr, "checkback: while cleaning up:", err)
	}
}
