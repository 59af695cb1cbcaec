package orders

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets/txlog"
)

// deleteAfter is shorter than the wait for a first check-back.
const deleteAfter = time.Second

// transactionalShop places orders with transactional messages.
type transactionalShop struct {
	*service
	listener *txlog.Listener
	producer func() (*txlog.Producer, error)
}

func (s *service) startTransactional(ctx context.Context) (placeOrder, error) {
	listener, err := s.newListener(ctx)
	if err != nil {
		return nil, err
	}
	shop := &transactionalShop{service: s, listener: listener}
	place, answers := shop.place, primitive.TransactionListener(listener)
	if s.design.commitsFirst {
		place, answers = shop.placeCommitFirst, saysCommit{listener}
	}
	if s.design.deletes {
		place = shop.placeAndDelete
	}
	if s.checkDelay > 0 {
		answers = answersLate{answers, s.checkDelay}
	}
	shop.producer = sync.OnceValues(func() (*txlog.Producer, error) { return s.startProducer(ctx, answers) })
	if !s.design.lazy { // The mistake of idle-producer: no order, so no producer to check back with.
		_, err = shop.producer()
	}
	return place, err
}

func (s *service) newListener(ctx context.Context) (*txlog.Listener, error) {
	if s.design.fencesOrders {
		return &txlog.Listener{Store: ordersAsLog{s.db}}, nil
	}
	var log *txlog.Log
	err := persist(ctx, "opening the transaction log", func(ctx context.Context) (err error) {
		log, err = txlog.Open(ctx, s.db, logTable)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.onStop(ctx, func() error { log.Close(); return nil })
	if s.design.policy == nil {
		return &txlog.Listener{Store: log}, nil
	}
	replica, err := s.openPool(ctx, s.replica)
	if err != nil {
		return nil, err
	}
	e := &evidence{Log: log, primary: s.db, replica: replica, remembers: s.design.remembers}
	return &txlog.Listener{Store: e, Decide: e.consult(s.design.policy)}, nil
}

func (s *service) startProducer(ctx context.Context, listener primitive.TransactionListener) (producer *txlog.Producer, err error) {
	err = persist(ctx, "starting the producer", func(context.Context) (err error) {
		producer, err = txlog.StartProducer(txlog.Config{
			NameServers: []string{s.nameServer},
			Group:       s.prefix + producerGroup,
			Topics:      []string{s.prefix + eventsTopic},
		}, listener)
		return err
	})
	if err == nil {
		s.onStop(ctx, producer.Close)
	}
	return producer, err
}

// place is the correct way: the half, then the transaction, then the decision.
func (s *transactionalShop) place(ctx context.Context, o order) error {
	producer, err := s.producer()
	if err != nil {
		return err
	}
	msg := s.announcement(o)
	return s.listener.Send(ctx, producer, msg, func(ctx context.Context, tx *sql.Tx) error {
		return o.insert(ctx, tx, msg.GetProperty(txlog.KeyProperty))
	})
}

// placeCommitFirst has the mistake of commit-first: the send is inside the
// transaction, as under Spring's @Transactional, so it ends before COMMIT does.
func (s *transactionalShop) placeCommitFirst(ctx context.Context, o order) error {
	producer, err := s.producer()
	if err != nil {
		return err
	}
	msg := s.announcement(o)
	key := txlog.Stamp(msg)
	_, err = s.listener.Store.Run(ctx, key, func(ctx context.Context, tx *sql.Tx) error {
		if err := o.insert(ctx, tx, key); err != nil {
			return err
		}
		if _, err := producer.SendMessageInTransaction(context.WithoutCancel(ctx), msg); err != nil {
			return fmt.Errorf("sending the half: %w", err)
		}
		return nil
	})
	return err
}

// saysCommit takes statements that succeeded for a transaction that committed.
type saysCommit struct{ *txlog.Listener }

func (saysCommit) ExecuteLocalTransaction(*primitive.Message) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

// answersLate waits before each answer to a check-back.
type answersLate struct {
	primitive.TransactionListener
	delay time.Duration
}

func (l answersLate) CheckLocalTransaction(half *primitive.MessageExt) primitive.LocalTransactionState {
	time.Sleep(l.delay)
	return l.TransactionListener.CheckLocalTransaction(half)
}

// placeAndDelete archives each order at once. That is harmless, unless
// check-backs take the order's row for their evidence, as deleted-row's do.
func (s *transactionalShop) placeAndDelete(ctx context.Context, o order) error {
	if err := s.place(ctx, o); err != nil {
		return err
	}
	time.AfterFunc(deleteAfter, func() {
		if _, err := s.db.ExecContext(context.WithoutCancel(ctx), "DELETE FROM orders WHERE order_no = ?", o.No); err != nil {
			slog.Debug("an order was not deleted", "order", o.No, "error", err)
		}
	})
	return nil
}
