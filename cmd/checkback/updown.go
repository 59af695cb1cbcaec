package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/checkback/checkback/containers"
	"github.com/checkback/checkback/internal/pause"
)

func stackCommand() *cobra.Command {
	var version string
	up := &cobra.Command{
		Use:   "up",
		Short: "Start RocketMQ and MySQL in the background, and print their addresses",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := containers.CheckRocketMQVersion(version); err != nil {
				return err
			}
			err := describeKept(cmd.OutOrStdout())
			if errors.Is(err, errNoKeeper) {
				if err = startKeeper(cmd.Context(), version, cmd.ErrOrStderr()); err == nil {
					err = describeKept(cmd.OutOrStdout())
				}
			}
			return err
		},
	}
	up.Flags().StringVar(&version, "rocketmq", containers.DefaultRocketMQVersion, "the broker's `version`")
	down := &cobra.Command{
		Use:   "down",
		Short: "Remove them, with their data",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, conn, err := askKeeper(askDown)
			if errors.Is(err, errNoKeeper) {
				fmt.Fprintln(cmd.ErrOrStderr(), "No stack is up.")
				return nil
			} else if err != nil {
				return err
			}
			defer conn.Close()
			_, err = io.Copy(io.Discard, conn)
			return err
		},
	}
	hold := &cobra.Command{
		Use: "keep VERSION", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return keep(cmd.Context(), args[0], cmd.ErrOrStderr()) },
	}
	cmd := &cobra.Command{
		Use:   "stack up|down",
		Short: "Keep a RocketMQ and MySQL running, for a service that you start yourself",
		Long:  "Start your service against the addresses that \"stack up\" prints, and give its url in the target file.",
		Example: `  eval "$(checkback stack up)"
  ROCKETMQ_NAME_SERVER=$CHECKBACK_STACK_NAMESRV … ./mvnw spring-boot:run &
  checkback run --target by-url.toml
  checkback stack down`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("say stack up or stack down") },
	}
	cmd.AddCommand(up, down, hold)
	return cmd
}

// describeKept prints what a service needs to know, as lines for a shell.
func describeKept(w io.Writer) error {
	on, conn, err := askKeeper(askDescribe)
	if err != nil {
		return err
	}
	defer conn.Close()
	values := on.Placeholders()
	for _, name := range []string{"namesrv", "mysql", "database", "user", "password"} {
		fmt.Fprintf(w, "export CHECKBACK_STACK_%s=%s\n", strings.ToUpper(name), shellescape.Quote(values[name]))
	}
	return nil
}

// startKeeper returns once the keeper serves, and passes on what it says until then.
func startKeeper(ctx context.Context, brokerVersion string, stderr io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	said, says, err := os.Pipe()
	if err != nil {
		return err
	}
	defer said.Close()
	child := exec.Command(self, "stack", "keep", brokerVersion)
	child.Stderr, child.SysProcAttr = says, &syscall.SysProcAttr{Setsid: true}
	err = child.Start()
	if says.Close(); err != nil {
		return err
	}
	waiting, exited := context.WithCancelCause(ctx)
	defer exited(nil)
	go func() {
		_, _ = io.Copy(stderr, said)
		exited(errors.New("the stack did not start"))
	}()
	// A first start builds images.
	up, err := pause.Until(waiting, 100*time.Millisecond, 30*time.Minute, func() bool { return describeKept(io.Discard) == nil })
	if !up {
		_ = child.Process.Signal(syscall.SIGTERM)
		_ = child.Wait()
	}
	return err
}
