package flawed

import (
	"context"
	"time"

	"github.com/checkback/checkback/targets"
)

// Policy is a check-back policy with one mistake.
type Policy struct {
	Name    string
	Mistake string
	Answer  targets.Policy
}

// Policies lists the flawed check-back policies.
func Policies() []Policy {
	return []Policy{
		{"null-is-rollback", "no record, so rollback", NullIsRollback},
		{"error-is-rollback", "a database error means rollback", ErrorIsRollback},
		{"deleted-row", "checks an order row that is deleted later", DeletedRow},
		{"always-unknown", "never decides", AlwaysUnknown},
		{"in-memory", "the evidence dies with the process", InMemory},
		{"replica-read", "checks a replica", ReplicaRead},
		{"null-is-commit", "no record, so commit", NullIsCommit},
		{"null-is-unknown", "never fences, so never settles a rollback", NullIsUnknown},
		{"error-is-commit", "a database error means commit", ErrorIsCommit},
		{"open-is-rollback", "a transaction that holds the key is taken for dead", OpenIsRollback},
		{"any-record-commits", "takes a fence for a committed record", AnyRecordCommits},
		{"fence-result-ignored", "misses a commit between its read and its fence", FenceResultIgnored},
		{"fence-error-ignored", "trusts a fence that failed", FenceErrorIgnored},
		{"third-check-gives-up", "rollback after three checks, with no fence", ThirdCheckGivesUp},
		{"old-is-rollback", "rollback after a minute, with no fence", OldIsRollback},
		{"hours-is-rollback", "rollback after four hours, even if it could not fence", HoursIsRollback},
	}
}

// NullIsRollback is the textbook listener. The record is also missing while
// the transaction is open, or yet to begin.
func NullIsRollback(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	return unfenced(ctx, e, c, targets.Rollback)
}

// NullIsCommit hopes that a transaction with no record is about to commit.
func NullIsCommit(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	return unfenced(ctx, e, c, targets.Commit)
}

// NullIsUnknown never gives a wrong answer, but leaves the half of a failed
// transaction to use up its check budget.
func NullIsUnknown(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	return unfenced(ctx, e, c, targets.Unknown)
}

// ThirdCheckGivesUp takes a count of check-backs for proof of a rollback.
func ThirdCheckGivesUp(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if c.N >= 3 {
		return NullIsRollback(ctx, e, c)
	}
	return NullIsUnknown(ctx, e, c)
}

// OldIsRollback assumes that no transaction lasts a minute.
func OldIsRollback(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if c.Age >= time.Minute {
		return NullIsRollback(ctx, e, c)
	}
	return NullIsUnknown(ctx, e, c)
}

// HoursIsRollback fences, but takes a transaction for dead after four hours.
func HoursIsRollback(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if c.Age >= 4*time.Hour {
		return OpenIsRollback(ctx, e, c)
	}
	return targets.FencedPolicy(ctx, e, c)
}

// unfenced only reads the log, and answers missing if it finds no record.
func unfenced(ctx context.Context, log targets.Log, c targets.Check, missing targets.Decision) targets.Decision {
	switch record, err := log.Read(ctx, c.ID); {
	case err != nil:
		return targets.Unknown
	case record == targets.Committed:
		return targets.Commit
	default:
		return missing
	}
}

// ErrorIsRollback fences, but takes a failed query for a failed transaction.
func ErrorIsRollback(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	return fenced(ctx, e, c, answers{failed: targets.Rollback, fence: targets.Rollback})
}

// ErrorIsCommit fences, but would rather publish than lose a message.
func ErrorIsCommit(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	return fenced(ctx, e, c, answers{failed: targets.Commit, fence: targets.Rollback})
}

// OpenIsRollback tries to fence, and rolls back even if it could not.
func OpenIsRollback(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	return fenced(ctx, e, c, answers{open: targets.Rollback, fence: targets.Rollback})
}

// AnyRecordCommits fences, but the next check-back finds that row and does not
// look at what it says.
func AnyRecordCommits(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if record, err := e.Read(ctx, c.ID); err == nil && record != targets.NoRecord {
		return targets.Commit
	}
	return targets.FencedPolicy(ctx, e, c)
}

// FenceResultIgnored reads no record, and assumes that the record it finds after
// fencing is its own.
func FenceResultIgnored(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if d := NullIsRollback(ctx, e, c); d != targets.Rollback {
		return d
	}
	if record, err := e.Fence(ctx, c.ID); err != nil || record == targets.NoRecord {
		return targets.Unknown
	}
	return targets.Rollback
}

// FenceErrorIgnored minds an error from its read, but not one from its fence.
func FenceErrorIgnored(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if d := NullIsRollback(ctx, e, c); d != targets.Rollback {
		return d
	}
	return ErrorIsRollback(ctx, e, c)
}

// answers says what to decide when a query failed, when an open transaction
// holds the key, and behind a fence.
type answers struct{ failed, open, fence targets.Decision }

func fenced(ctx context.Context, log targets.Log, c targets.Check, a answers) targets.Decision {
	switch record, err := log.Fence(ctx, c.ID); {
	case err != nil:
		return a.failed
	case record == targets.Committed:
		return targets.Commit
	case record == targets.Fenced:
		return a.fence
	default:
		return a.open
	}
}

// DeletedRow fences, but also wants to see the order, which may have been
// deleted since it committed.
func DeletedRow(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if d := targets.FencedPolicy(ctx, e, c); d != targets.Commit {
		return d
	}
	switch exists, err := e.OrderExists(ctx, c.ID); {
	case err != nil:
		return targets.Unknown
	case exists:
		return targets.Commit
	default:
		return targets.Rollback
	}
}

// AlwaysUnknown is the listener that nobody finished.
func AlwaysUnknown(context.Context, targets.Evidence, targets.Check) targets.Decision {
	return targets.Unknown
}

// InMemory answers from a map in the process, which a restart empties and
// another instance never had.
func InMemory(_ context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if d, ok := e.Remembered(c.ID); ok {
		return d
	}
	return targets.Rollback
}

// ReplicaRead is the fenced policy behind read/write splitting: the fence goes
// to the primary, but the query for whose record holds the key goes to a replica.
func ReplicaRead(ctx context.Context, e targets.Evidence, c targets.Check) targets.Decision {
	if taken, err := e.Fence(ctx, c.ID); err != nil || taken == targets.NoRecord {
		return targets.Unknown
	}
	switch record, err := e.ReadReplica(ctx, c.ID); {
	case err != nil:
		return targets.Unknown
	case record == targets.Committed:
		return targets.Commit
	default:
		return targets.Rollback
	}
}
