package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/checkback/checkback/containers"
	"github.com/checkback/checkback/load"
	"github.com/checkback/checkback/load/scenario"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results"
)

// springEnv is how a Spring Boot service is told where things are.
var springEnv = map[string]string{
	"SERVER_ADDRESS":             "127.0.0.1",
	"SERVER_PORT":                "{port}",
	"ROCKETMQ_NAME_SERVER":       "{namesrv}",
	"SPRING_DATASOURCE_URL":      "jdbc:mysql://{mysql}/{database}",
	"SPRING_DATASOURCE_USERNAME": "{user}",
	"SPRING_DATASOURCE_PASSWORD": "{password}",
}

func initCommand() *cobra.Command {
	var o scenario.Outline
	var env, headers []string
	var out string
	cmd := &cobra.Command{
		Use:   "init --post PATH --body TEXT [flags] -- COMMAND…",
		Short: "Draft a target file from a start command and one request",
		Long: `Start the service on a real RocketMQ and MySQL, send it one request, watch where the id goes,
and write a commented target file.

The service is told where things are through Spring Boot's variables, unless --env or the command
holds {namesrv}. The other placeholders are {port}, {mysql}, {database}, {user} and {password}.`,
		Example: `  checkback init --post /orders --body '{"orderNo":"{id}","amount":5}' -- java -jar target/orders.jar
  checkback init --post /orders --body '{"amount":5}' --capture body:data.orderNo \
    --env 'PORT={port}' --env 'MQ={namesrv}' --env 'DB={user}:{password}@tcp({mysql})/{database}' -- ./orders`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, command []string) (err error) {
			o.Command, o.Method = command, "post"
			if o.Env, err = pairs("--env", "=", env); err != nil {
				return err
			}
			if o.Headers, err = pairs("--header", ":", headers); err != nil {
				return err
			}
			if !strings.Contains(strings.Join(append(env, command...), " "), "{namesrv}") {
				for name, value := range springEnv {
					if _, set := o.Env[name]; !set {
						o.Env[name] = value
					}
				}
			}
			return draft(cmd.Context(), o, out, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Path, "post", "", "the request's `path`")
	flags.StringVar(&o.Body, "body", "", "its body, with {id} where the order's number goes")
	flags.StringArrayVar(&headers, "header", nil, "a header, as `'Name: value'`; write a secret as '${VAR}'")
	flags.StringVar(&o.Capture, "capture", "", "if the service makes the id, where the reply has it, as `body:json.path`")
	flags.StringArrayVar(&env, "env", nil, "a variable for the service, as `NAME=value`")
	flags.StringVar(&o.Schema, "schema", "", "an SQL `file` that creates the tables, unless the service does")
	flags.StringVar(&out, "out", "checkback.toml", "the new `file`; the command runs in its folder, and paths are relative to that")
	cobra.CheckErr(cmd.MarkFlagRequired("post"))
	return cmd
}

func pairs(flag, separator string, texts []string) (map[string]string, error) {
	values := map[string]string{}
	for i, text := range texts {
		name, value, ok := strings.Cut(text, separator)
		if !ok {
			return nil, fmt.Errorf("%s number %d has no %q between a name and a value", flag, i+1, separator)
		}
		values[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return values, nil
}

func draft(ctx context.Context, o scenario.Outline, out string, stdout, stderr io.Writer) (err error) {
	config, err := draftConfig(o, out)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists, and is left as it is; name another file with --out", out)
	} else if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(out)
		}
	}()

	progress := results.NewProgress(stderr)
	defer progress.Done()
	config.Progress = showOn(progress)
	servers, err := startStack(ctx, containers.DefaultRocketMQVersion, config, progress.Say)
	defer servers.stop(noLog, stderr)
	if err != nil {
		return err
	}
	run := load.New(config, servers.forLoad())
	defer run.Close()
	sections, err := run.Draft(ctx)
	if progress.Done(); err != nil {
		return err
	}
	if _, err := io.WriteString(file, o.String()+sections); err != nil {
		return err
	}
	fmt.Fprintf(stdout, "%s\nWrote %s. Read its guesses, then: checkback run --target %s\n", sections, out, out)
	return nil
}

func draftConfig(o scenario.Outline, out string) (c load.Config, err error) {
	c = load.Config{Record: func(history.Event) {}, Log: noLog}
	dir, err := filepath.Abs(filepath.Dir(out))
	if err != nil {
		return c, err
	}
	if c.Target, err = o.Target("the draft of "+out, dir); err != nil {
		return c, err
	}
	if c.Scenario, err = scenario.ParseScenario("init", []byte("rate = 1\nduration = '1s'")); err != nil {
		return c, err
	}
	if c.Checkback, err = os.Executable(); err != nil {
		return c, err
	}
	return c, c.Check(load.Fresh, containers.DefaultRocketMQVersion)
}

func noLog(string) (io.WriteCloser, error) { return os.OpenFile(os.DevNull, os.O_WRONLY, 0) }
