package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	_ "github.com/go-sql-driver/mysql" // the driver behind sql.Open
	"github.com/spf13/cobra"

	"github.com/checkback/checkback/internal/reconcile"
)

const dsnVariable = "CHECKBACK_MYSQL"

func reconcileCommand() *cobra.Command {
	var target, nameServer, dsn string
	var revive bool
	cmd := &cobra.Command{
		Use:   "reconcile --target NAME|FILE --namesrv HOST:PORT [--revive]",
		Short: "List discarded halves beside what the database says, and put the committed ones back",
		Long: `List the halves that the broker gave up on, beside what the database says of each.
Nothing changes without --revive. With it, each half that is committed and not
delivered gets a fresh check budget, and the running service is asked about it again.`,
		Example: `  export CHECKBACK_MYSQL='user:password@tcp(127.0.0.1:3306)/shop'
  checkback reconcile --target orders.toml --namesrv 127.0.0.1:9876`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			t, err := loadTarget(target)
			if err != nil {
				return err
			}
			if dsn == "" {
				dsn = os.Getenv(dsnVariable)
			}
			if dsn == "" {
				return errors.New("name the database in $" + dsnVariable + " or with --mysql")
			}
			db, err := sql.Open("mysql", dsn)
			if err != nil {
				return fmt.Errorf("the database address is not of the form user:password@tcp(host:port)/database: %w", err)
			}
			defer db.Close()
			if err := db.PingContext(cmd.Context()); err != nil {
				return fmt.Errorf("connect to MySQL: %w", err)
			}

			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			defer w.Flush()
			discarded, committed := 0, 0
			err = reconcile.Survey(cmd.Context(), nameServer, db, t.Messages, func(h *reconcile.Half) error {
				if discarded++; discarded == 1 {
					fmt.Fprintln(w, "TOPIC\tID\tSENT\tCHECKS\tSTATE")
				}
				state := string(h.State)
				if h.State == reconcile.Committed {
					committed++
					if revive {
						if err := h.Revive(cmd.Context()); err != nil {
							return fmt.Errorf("revive %q: %w", h.ID, err)
						}
						state += "; revived"
					}
				}
				_, err := fmt.Fprintf(w, "%s\t%q\t%s\t%d\t%s\n", h.Topic, h.ID, h.Sent.Format(time.RFC3339), h.Checks, state)
				return err
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(w, "%d discarded, of which %d committed and not delivered.", discarded, committed)
			switch {
			case committed > 0 && revive:
				fmt.Fprint(w, " They are revived: the broker will ask the service again.")
			case committed > 0:
				fmt.Fprint(w, " Nothing was changed; --revive puts them back.")
			}
			fmt.Fprintln(w)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&target, "target", "", "the target whose messages and tables to look at")
	flags.StringVar(&nameServer, "namesrv", "", "a name server's `host:port`")
	flags.StringVar(&dsn, "mysql", "", "the database, as user:password@tcp(host:port)/database (default $"+dsnVariable+")")
	flags.BoolVar(&revive, "revive", false, "put the committed halves back")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("target"), cmd.MarkFlagRequired("namesrv")))
	return cmd
}
