// Package targets defines what checkback tests, with a reference
// implementation of each: a [Scheduler] of delayed work, an [OrderingBuffer]
// that restores version order, and a check-back [Policy].
//
// It needs only the standard library. Package props has the suites that test
// your own implementations against the same contracts.
package targets
