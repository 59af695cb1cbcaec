package targets

import (
	"context"
	"time"
)

// Decision is an answer to a check-back.
type Decision uint8

// The decisions. The zero value, Unknown, is always safe: the broker asks again.
const (
	Unknown Decision = iota
	Commit
	Rollback
)

// String returns "commit", "rollback" or "unknown".
func (d Decision) String() string {
	switch d {
	case Commit:
		return "commit"
	case Rollback:
		return "rollback"
	default:
		return "unknown"
	}
}

// Record is what a transaction log says of one transaction.
type Record uint8

// The states of a record.
const (
	// NoRecord proves nothing: the transaction may be open, or yet to begin.
	NoRecord Record = iota
	// Committed means that the record was committed with the business rows.
	Committed
	// Fenced means that a check-back took the record's key, so the transaction
	// can never commit.
	Fenced
)

// String returns "committed", "fenced" or "no record".
func (r Record) String() string {
	switch r {
	case Committed:
		return "committed"
	case Fenced:
		return "fenced"
	default:
		return "no record"
	}
}

// Log is a transaction log on the primary database. The business transaction
// writes its record first, and fails if the key is taken.
type Log interface {
	// Read returns the committed record of id.
	Read(ctx context.Context, id string) (Record, error)
	// Fence takes id's key if it is free and returns the record that then
	// stands. It returns NoRecord, without waiting, while an open transaction
	// holds the key.
	Fence(ctx context.Context, id string) (Record, error)
}

// Evidence is all that a check-back could consult, sound or not. The real
// service backs it with MySQL, the simulation with its model.
type Evidence interface {
	Log
	// ReadReplica is Read on a replica, which may lag.
	ReadReplica(ctx context.Context, id string) (Record, error)
	// OrderExists reports whether the business row is there now. Rows can be
	// deleted after they commit.
	OrderExists(ctx context.Context, id string) (bool, error)
	// Remembered returns what this process knows of a transaction that it ran:
	// Unknown while it runs or if COMMIT's result was lost. ok is false if this
	// process has not heard of id.
	Remembered(id string) (d Decision, ok bool)
}

// Check is the broker's question about one half.
type Check struct {
	ID  string        // the business key
	N   int           // the broker's count of check-backs, this one included
	Age time.Duration // since the half was sent
}

// Policy answers check-backs. It may answer Rollback only when the transaction
// can never commit.
type Policy func(ctx context.Context, e Evidence, c Check) Decision

// Decide is the sound way to answer from a log: commit on a committed record,
// roll back only behind a fence, and otherwise say Unknown.
func Decide(ctx context.Context, log Log, id string) Decision {
	record, err := log.Read(ctx, id)
	if err == nil && record == NoRecord {
		record, err = log.Fence(ctx, id)
	}
	switch {
	case err == nil && record == Committed:
		return Commit
	case err == nil && record == Fenced:
		return Rollback
	default:
		return Unknown
	}
}

// FencedPolicy is the reference Policy: Decide on the primary's log.
func FencedPolicy(ctx context.Context, e Evidence, c Check) Decision {
	return Decide(ctx, e, c.ID)
}
