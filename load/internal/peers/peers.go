// Package peers lets the shards of a run wait for one another with no
// coordinator. Each holds named locks in MySQL, which take no table and no
// privilege, and end with its connection. Nothing is ever waited for on a lock:
// a shard only looks at who holds one.
package peers

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/checkback/checkback/internal/pause"
)

const (
	poll = 50 * time.Millisecond
	// here is the stage that a shard is at from the moment it joins.
	here = "here"
	// Shard 0 spells a random number in this many locks.
	nonceBits = 32
)

// Locks are named locks that belong to one connection.
type Locks interface {
	// Take reports false if another connection has the lock.
	Take(ctx context.Context, name string) (bool, error)
	// Holders returns the connection that has each lock, or 0.
	Holders(ctx context.Context, names []string) ([]int64, error)
}

// Group is one shard's view of all. One goroutine at a time may use it.
type Group struct {
	Locks Locks
	// Setup is the same for shards that belong together.
	Setup        string
	Index, Count int
	// Waiting is told which shards are awaited.
	Waiting func(shards string)

	members []int64 // their connections
}

// AbsentError says that other shards did not come, or did not stay.
type AbsentError string

func (e AbsentError) Error() string { return string(e) }

func (g *Group) names(stage string, count int) []string {
	names, setup := make([]string, count), sha256.Sum256([]byte(g.Setup))
	for i := range names {
		names[i] = fmt.Sprintf("checkback %x %s %d", setup[:12], stage, i)
	}
	return names
}

// Meet waits for all shards, and returns a name that they agree on. No other
// meeting has it, not even one with the same setup or with a shard that restarted.
func (g *Group) Meet(ctx context.Context, limit time.Duration) (string, error) {
	if free, err := g.Locks.Take(ctx, g.names("claim", g.Count)[g.Index]); err != nil {
		return "", err
	} else if !free {
		return "", fmt.Errorf("shard %d of this run is already running", g.Index)
	}
	bits := g.names("bit", nonceBits)
	for _, bit := range bits {
		if g.Index == 0 && rand.N(2) == 0 {
			if _, err := g.Locks.Take(ctx, bit); err != nil {
				return "", err
			}
		}
	}
	members, err := g.await(ctx, here, limit, false)
	if err != nil {
		return "", err
	}
	g.members = members
	nonce, err := g.Locks.Holders(ctx, bits)
	meeting := sha256.Sum256(fmt.Append(nil, g.Setup, members, nonce))
	return fmt.Sprintf("%x", meeting[:8]), err
}

// Reach waits until all shards that met have reached a stage.
func (g *Group) Reach(ctx context.Context, stage string, limit time.Duration) error {
	_, err := g.await(ctx, stage, limit, false)
	return err
}

// Finish waits until each of the others has finished too, or is gone.
func (g *Group) Finish(ctx context.Context, limit time.Duration) error {
	_, err := g.await(ctx, "finished", limit, true)
	return err
}

func (g *Group) await(ctx context.Context, stage string, limit time.Duration, mayLeave bool) ([]int64, error) {
	names := g.names(stage, g.Count)
	if _, err := g.Locks.Take(ctx, names[g.Index]); err != nil {
		return nil, err
	}
	names = append(names, g.names(here, g.Count)...)
	for began := time.Now(); ; {
		holders, err := g.Locks.Holders(ctx, names)
		if err != nil {
			return nil, err
		}
		reached, present := holders[:g.Count], holders[g.Count:]
		var awaited []string
		for i := range g.Count {
			switch gone := g.members != nil && present[i] != g.members[i]; {
			case gone && !mayLeave:
				return nil, AbsentError(fmt.Sprintf("shard %d has ended early; its folder says why", i))
			case !gone && reached[i] == 0:
				awaited = append(awaited, strconv.Itoa(i))
			}
		}
		if awaited == nil {
			return reached, nil
		}
		shards := "shard " + strings.Join(awaited, ", ")
		if time.Since(began) > limit {
			return nil, AbsentError(fmt.Sprintf("%s did not come within %s; all shards need the same MySQL, --run, --seed, scenario and target", shards, limit))
		}
		g.Waiting(shards)
		if err := pause.For(ctx, poll); err != nil {
			return nil, err
		}
	}
}

// MySQL is the Locks of one connection.
type MySQL struct{ Conn *sql.Conn }

// Take is part of Locks.
func (m MySQL) Take(ctx context.Context, name string) (taken bool, err error) {
	err = m.Conn.QueryRowContext(ctx, "SELECT GET_LOCK(?, 0)", name).Scan(&taken)
	return taken, err
}

// Holders is part of Locks.
func (m MySQL) Holders(ctx context.Context, names []string) ([]int64, error) {
	holders := make([]int64, len(names))
	args, into := make([]any, len(names)), make([]any, len(names))
	for i, name := range names {
		args[i], into[i] = name, &holders[i]
	}
	columns := strings.Repeat(", COALESCE(IS_USED_LOCK(?), 0)", len(names))
	return holders, m.Conn.QueryRowContext(ctx, "SELECT"+columns[1:], args...).Scan(into...)
}
