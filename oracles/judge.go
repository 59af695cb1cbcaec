// Package oracles judges a history.
package oracles

import "github.com/checkback/checkback/oracles/history"

// Judge collects events, in any order, and judges them.
type Judge struct{}

// NewJudge returns a Judge with no events.
func NewJudge() *Judge { return &Judge{} }

// Add takes in one event. It does not keep e.
func (j *Judge) Add(e *history.Event) {}

// Report judges the events added so far.
func (j *Judge) Report() *Report { return &Report{} }

// Check judges a history that is already in memory.
func Check(events []history.Event) *Report { return &Report{} }
