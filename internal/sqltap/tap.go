// Package sqltap is a proxy for MySQL's client protocol. It finds the
// statements and commits that involve a business id, and holds or fails them
// or loses their reply, as its caller decides.
//
// Whether a transaction is open is read from the server's status flags. An
// error carries none, and may or may not have ended the transaction, so the
// tap follows it with a ping of its own. Statements are only split into words,
// to find the verb and the written table. Writes made by a procedure, a
// trigger or SQL's own PREPARE and EXECUTE are therefore not seen, nor are the
// commits of XA and DDL.
//
// The tap takes TLS and compression out of the server's greeting. Without TLS,
// some clients cannot log in with caching_sha2_password until that user has
// logged in once directly since the server started.
package sqltap

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/checkback/checkback/internal/relay"
)

// Config says where a tap leads and what it looks for.
type Config struct {
	// Port is where the tap listens on loopback; 0 picks a free one.
	Port int
	// Upstream is the server's host:port.
	Upstream string
	// FindIDs returns the ids in a statement's text. Bound strings and numbers
	// follow the text, each after a newline, numbers in decimal.
	// It is called concurrently, and must not keep or change payload.
	FindIDs func(payload []byte) []string
	// Tables are those whose writes matter, without their schema. Letter case
	// is ignored.
	Tables []string
	// Decide is called concurrently, before each statement that carries an id
	// and each commit of a transaction in which one did. It must not block.
	Decide func(Step) Action
}

// Write says that a statement which carried ID wrote to Table.
type Write struct{ ID, Table string }

// Step is one request of a client. Several statements sent as one request are
// one step, with the ids of all and the first of their tables.
type Step struct {
	// Txn is the same for all steps of one transaction, and never zero. An
	// autocommit statement has its own.
	Txn uint64
	// IDs are those that this statement carries: none for a bare COMMIT.
	IDs []string
	// Table is the one of Config.Tables that this statement writes, if any.
	Table string
	// Commit is set for a write in autocommit mode and, in a transaction, for
	// COMMIT, BEGIN and a SET that turns autocommit on.
	Commit bool
	// Writes, for a commit, lists once each the id-carrying writes to
	// Config.Tables in the transaction, this step's included. A write that got
	// an error or was rolled back to a savepoint is left out; one that matched
	// no row is not.
	Writes []Write
}

// Action says what to do with a step. The zero value lets it pass.
type Action struct {
	// Wait holds the step until it is closed. If the client hangs up first, or
	// the link ends, the step never runs and the server rolls its transaction
	// back, as if the request had been lost on the way.
	Wait <-chan struct{}
	// Fail answers with an SQL error instead of running the step. A failed
	// commit is rolled back; any other failed step leaves its transaction open.
	// The connection stays usable.
	Fail bool
	// LoseReply waits for the server's whole reply, then cuts the connection in
	// its place.
	LoseReply bool
}

// Tap is a running proxy. Its methods may be called concurrently.
type Tap struct {
	config Config
	relay  *relay.Relay
	txns   atomic.Uint64
	opaque atomic.Int64
}

// Listen starts a tap on a loopback port. Without FindIDs or Decide it lets
// every step pass.
func Listen(config Config) (*Tap, error) {
	if slices.Contains(config.Tables, "") {
		return nil, errors.New("MySQL tap: a table's name is empty")
	}
	t := newTap(config)
	var err error
	if t.relay, err = relay.ListenOn(config.Port, config.Upstream, t.serve); err != nil {
		return nil, err
	}
	return t, nil
}

func newTap(config Config) *Tap {
	if config.FindIDs == nil {
		config.FindIDs = func([]byte) []string { return nil }
	}
	if config.Decide == nil {
		config.Decide = func(Step) Action { return Action{} }
	}
	config.Tables = slices.Clone(config.Tables)
	return &Tap{config: config}
}

// Addr is the host:port that clients connect to.
func (t *Tap) Addr() string { return t.relay.Addr() }

// Refuse closes every connection, and new ones until it is turned off.
func (t *Tap) Refuse(on bool) { t.relay.Refuse(on) }

// Stall keeps connections open but lets nothing pass until it is turned off.
func (t *Tap) Stall(on bool) { t.relay.Stall(on) }

// Close ends every connection and waits for the tap's goroutines.
func (t *Tap) Close() { t.relay.Close() }

// Opaque counts the connections that were passed on unread, because the client
// turned on TLS or compression although the greeting offered neither. A client
// that hangs up over such a greeting is not counted.
func (t *Tap) Opaque() int { return int(t.opaque.Load()) }
