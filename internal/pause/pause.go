// Package pause waits in ways that a context can end.
package pause

import (
	"context"
	"time"
)

// For waits for d. If ctx ends first, it returns the cause.
func For(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Until asks done every interval, and reports whether it said yes within the
// limit. If ctx ends first, it returns the cause.
func Until(ctx context.Context, interval, limit time.Duration, done func() bool) (bool, error) {
	for deadline := time.Now().Add(limit); !done(); {
		if time.Now().After(deadline) {
			return false, nil
		}
		if err := For(ctx, interval); err != nil {
			return false, err
		}
	}
	return true, nil
}
