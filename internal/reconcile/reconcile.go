// Package reconcile sets the halves that a broker has discarded beside what
// the database says of them, and puts back those that were wrongly given up.
package reconcile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/checkback/checkback/internal/remoting"
	"github.com/checkback/checkback/load/scenario"
)

// State is what is known of a discarded half.
type State string

// The states. Only Committed calls for repair.
const (
	Committed  State = "committed, not delivered"
	Delivered  State = "delivered all the same"
	NoRow      State = "no row has this key"
	Undeclared State = "not in the target file"
)

// Half is a discarded half.
type Half struct {
	Topic, ID string
	Sent      time.Time
	Checks    int
	State     State

	broker  *remoting.Client
	message remoting.Message
}

// Revive puts the half back with a fresh check budget, so that the broker asks
// the service about it again.
func (h *Half) Revive(ctx context.Context) error { return h.broker.Revive(ctx, &h.message) }

// Survey calls each for every discarded half, once however often it was
// discarded. It changes nothing. A Half is valid only during the call.
func Survey(ctx context.Context, cluster *remoting.Cluster, db *sql.DB, specs []scenario.Message, each func(*Half) error) error {
	for _, broker := range cluster.Brokers {
		if err := surveyBroker(ctx, broker, db, specs, each); err != nil {
			return fmt.Errorf("broker %s: %w", broker.Addr(), err)
		}
	}
	return nil
}

func surveyBroker(ctx context.Context, broker *remoting.Client, db *sql.DB, specs []scenario.Message, each func(*Half) error) error {
	queue := remoting.Queue{Topic: remoting.DiscardTopic}
	end, err := broker.MaxOffset(ctx, queue)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for offset := int64(0); offset < end; {
		messages, next, err := broker.Pull(ctx, queue, offset, 0)
		if err != nil {
			return err
		}
		if next <= offset {
			return fmt.Errorf("the discard topic cannot be read past offset %d of %d", offset, end)
		}
		offset = next
		for _, m := range messages {
			if seen[m.HalfKey()] {
				continue
			}
			seen[m.HalfKey()] = true
			h := &Half{Topic: m.Properties.Get(remoting.PropRealTopic), Sent: time.UnixMilli(m.Born), Checks: m.Checks(), broker: broker, message: m}
			if err := h.classify(ctx, db, specs); err != nil {
				return err
			}
			if err := each(h); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Half) classify(ctx context.Context, db *sql.DB, specs []scenario.Message) error {
	for i := range specs {
		if h.ID = specs[i].Identify(h.Topic, &h.message); h.ID == "" || specs[i].Commit == nil {
			continue
		}
		delivered, err := h.broker.IsStored(ctx, h.Topic, &h.message)
		if err != nil || delivered {
			h.State = Delivered
			return err
		}
		ids := []string{h.ID}
		if specs[i].ID.From == scenario.Keys {
			ids = strings.Fields(h.ID) // a message may have several
		}
		h.State = NoRow
		for _, id := range ids {
			if found, err := hasRow(ctx, db, specs[i].Commit, id); err != nil || found {
				h.State = Committed
				return err
			}
		}
		return nil
	}
	h.ID, h.State = h.message.Properties.Get(remoting.PropKeys), Undeclared
	return nil
}

func hasRow(ctx context.Context, db *sql.DB, proof *scenario.Row, id string) (bool, error) {
	query := "SELECT 1 FROM " + quote(proof.Table) + " WHERE " + quote(proof.ID) + " = ?"
	args := []any{id}
	for column, value := range proof.Where {
		query += " AND " + quote(column) + " = ?"
		args = append(args, value)
	}
	err := db.QueryRowContext(ctx, query+" LIMIT 1", args...).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("look for %q in %s: %w", id, quote(proof.Table), err)
	}
	return true, nil
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
