package orders

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/checkback/checkback/targets/txlog"
)

const maxRequest = 64 << 10

var (
	orderNumber = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,64}$`)
	errTaken    = errors.New("the order number is taken")
)

// order is the body of a request, and of its message.
type order struct {
	No     string `json:"orderNo"`
	Amount int    `json:"amount"`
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
	_, err := tx.ExecContext(ctx, "INSERT INTO orders (order_no, amount, status, tx_key) VALUES (?, ?, 'UNPAID', ?)", o.No, o.Amount, key)
	if isMySQL(err, duplicateKey) {
		return errTaken
	}
	return err
}

// announcement is the message that says o was placed.
func (s *service) announcement(o order) *primitive.Message {
	body, _ := json.Marshal(o) // a string and a number always encode
	return primitive.NewMessage(s.prefix+eventsTopic, body).WithKeys([]string{o.No})
}

func (s *service) startOrders(ctx context.Context) error {
	start := s.startTransactional
	if s.design.plain != nil {
		start = s.startPlain
	}
	place, err := start(ctx)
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
	// A caller that hangs up does not undo its order.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), transactionTimeout)
	defer cancel()
	switch err := place(ctx, o); {
	case err == nil:
		w.WriteHeader(http.StatusCreated)
	case errors.Is(err, errTaken):
		http.Error(w, err.Error(), http.StatusConflict)
	case errors.Is(err, txlog.ErrInDoubt):
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}
