package orders

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets/txlog"
)

const maxRequest = 64 << 10

var (
	orderNumber = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,64}$`)
	groupName   = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,128}$`)

	errTaken   = errors.New("the order number is taken")
	errNoOrder = errors.New("there is no such order")
	errRefused = errors.New("the order's state does not allow it")
	errExpired = errors.New("the order expired before it was stored")
)

// order is the body of a request, and of its message.
type order struct {
	No     string `json:"orderNo"`
	Amount int    `json:"amount"`

	due   int64  // when it expires, in milliseconds since the epoch; 0 is never
	group string // the message group that the request names
}

// placeOrder stores an order and sees to its message. It is what modes differ in.
type placeOrder func(ctx context.Context, o order) error

func parseOrder(body []byte) (order, error) {
	var o order
	switch err := json.Unmarshal(body, &o); {
	case err != nil:
		return order{}, fmt.Errorf("not an order in JSON: %w", err)
	case !orderNumber.MatchString(o.No):
		return order{}, errors.New("orderNo must be 1 to 64 letters, digits or any of _.:-")
	case o.Amount < 1 || o.Amount > math.MaxInt32:
		return order{}, fmt.Errorf("amount must be from 1 to %d", math.MaxInt32)
	}
	return o, nil
}

// insert writes the order's row. key is that of its transactional message, if any.
func (o order) insert(ctx context.Context, tx *sql.Tx, key string) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO orders (order_no, amount, status, tx_key, due) VALUES (?, ?, 'UNPAID', ?, ?)", o.No, o.Amount, key, o.due)
	switch {
	case isMySQL(err, duplicateKey):
		return errTaken
	case err == nil && o.due != 0 && time.Now().UnixMilli() >= o.due:
		return errExpired // its timer may have come, and found no row to wait for
	}
	return err
}

// announcement is the message that says o was placed.
func (s *service) announcement(o order) *primitive.Message {
	return s.message(eventsTopic, o.No, o)
}

func (s *service) startOrders(ctx context.Context) error {
	start := s.startTransactional
	if s.design.plain != nil {
		start = s.startPlain
	}
	place, err := start(ctx)
	if err == nil && s.workload == Delayed {
		place, err = s.startTimeouts(ctx, place)
	}
	if err != nil {
		return err
	}
	s.routes.Handle("POST /orders", place)
	return nil
}

func (place placeOrder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	o, err := parseOrder(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	o.group = messageGroup(r, o.No)
	answer(w, r, http.StatusCreated, func(ctx context.Context) error { return place(ctx, o) })
}

// messageGroup is the group that a request names, or else the order's own.
func messageGroup(r *http.Request, orderNo string) string {
	return cmp.Or(r.URL.Query().Get("group"), orderNo)
}

// answer does a request's work, and says what became of it.
func answer(w http.ResponseWriter, r *http.Request, done int, work func(context.Context) error) {
	if group := r.URL.Query().Get("group"); group != "" && !groupName.MatchString(group) {
		http.Error(w, "group must be 1 to 128 letters, digits or any of _.:-", http.StatusBadRequest)
		return
	}
	// A caller that hangs up does not undo its request.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), transactionTimeout)
	defer cancel()
	switch err := work(ctx); {
	case err == nil:
		w.WriteHeader(done)
	case errors.Is(err, errNoOrder):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, errTaken), errors.Is(err, errRefused):
		http.Error(w, err.Error(), http.StatusConflict)
	case errors.Is(err, txlog.ErrInDoubt):
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}
