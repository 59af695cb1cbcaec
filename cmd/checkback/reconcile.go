package main

import (
	"database/sql"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/checkback/checkback/internal/reconcile"
	"github.com/checkback/checkback/internal/remoting"
)

func reconcileCommand() *cobra.Command {
	var target string
	var existing existingFlags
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
			on, err := existing.stack()
			if err != nil {
				return err
			}
			cluster, err := remoting.Connect(cmd.Context(), on.NameServer, remoting.Credentials{AccessKey: on.AccessKey, SecretKey: on.SecretKey})
			if err != nil {
				return err
			}
			defer cluster.Close()
			db, err := sql.Open("mysql", on.MySQL.AdminDSN)
			if err != nil {
				return err
			}
			defer db.Close()
			if err := db.PingContext(cmd.Context()); err != nil {
				return fmt.Errorf("connect to MySQL: %w", err)
			}

			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			defer w.Flush()
			discarded, committed, noRow := 0, 0, 0
			err = reconcile.Survey(cmd.Context(), cluster, db, t.Messages, func(h *reconcile.Half) error {
				if discarded++; discarded == 1 {
					fmt.Fprintln(w, "TOPIC\tID\tSENT\tCHECKS\tSTATE")
				}
				state := string(h.State)
				if h.State == reconcile.NoRow {
					noRow++
				}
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
			if discarded > 0 && noRow == discarded {
				fmt.Fprintln(w, "None has a row. If that is unexpected, check that the message's id equals the commit row's column exactly.")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&target, "target", "", "the target whose messages and tables to look at")
	existing.add(flags, "a name server's `host:port`")
	flags.BoolVar(&revive, "revive", false, "put the committed halves back")
	cobra.CheckErr(cmd.MarkFlagRequired("target"))
	return cmd
}
