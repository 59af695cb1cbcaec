package orders

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/txlog"
)

var (
	errNotYet = errors.New("the order has not expired yet")
	errBeaten = errors.New("another writer changed the order first")
)

// consequence is work that commits with a change of state, and only with one.
type consequence func(ctx context.Context, tx *sql.Tx, changed targets.Order) error

// step takes an order through its state machine. It gives errRefused if the
// action does not apply, and then has changed no row.
func (s *service) step(ctx context.Context, no string, action targets.OrderAction, then consequence) error {
	machine := s.design.machine
	if machine == nil {
		machine = targets.StepOrder
	}
	for { // each round that is lost brings the order nearer to a final state
		read, err := s.readState(ctx, no)
		if err != nil {
			return err
		}
		update, verdict := machine(read, action, time.Now().UnixMilli())
		switch verdict {
		case targets.Ignore:
			return errRefused
		case targets.NotYet:
			return errNotYet
		case targets.Update:
		}
		_, err = txlog.Transact(ctx, s.db, func(ctx context.Context, tx *sql.Tx) error {
			if err := runUpdate(ctx, tx, no, update); err != nil || then == nil {
				return err
			}
			changed, _ := update.Apply(read)
			return then(ctx, tx, changed)
		})
		if !errors.Is(err, errBeaten) {
			return err
		}
	}
}

// readState takes no lock, unless it finds no row: then it waits for a
// transaction that may have inserted one.
func (s *service) readState(ctx context.Context, no string) (o targets.Order, err error) {
	for _, lock := range []string{"", " FOR SHARE"} {
		err = s.db.QueryRowContext(ctx, "SELECT LOWER(status), version, due FROM orders WHERE order_no = ?"+lock, no).Scan(&o.State, &o.Version, &o.Due)
		if !errors.Is(err, sql.ErrNoRows) {
			return o, err
		}
	}
	return o, errNoOrder
}

func runUpdate(ctx context.Context, tx *sql.Tx, no string, u targets.OrderUpdate) error {
	query, args := "UPDATE orders SET status = ?, version = version + 1 WHERE order_no = ?", []any{status(u.To), no}
	if u.From != "" {
		query, args = query+" AND status = ?", append(args, status(u.From))
	}
	if u.Version != 0 {
		query, args = query+" AND version = ?", append(args, u.Version)
	}
	result, err := tx.ExecContext(ctx, query, args...)
	if err != nil {
		return err
	}
	matched, err := result.RowsAffected()
	if err == nil && matched == 0 {
		return errBeaten
	}
	return err
}

// status is a state as the tables spell it.
func status(state targets.OrderState) string { return strings.ToUpper(string(state)) }

// route serves POST /orders/NUMBER/verb.
func (s *service) route(verb string, act func(ctx context.Context, no, group string) error) {
	s.routes.HandleFunc("POST /orders/{no}/"+verb, func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, http.StatusOK, func(ctx context.Context) error {
			no := r.PathValue("no")
			if !orderNumber.MatchString(no) {
				return errNoOrder
			}
			return act(ctx, no, messageGroup(r, no))
		})
	})
}
