//go:build stack

package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
	"github.com/checkback/checkback/results"
)

var shardPlans = []string{
	"hold-commit+drop-end", "hold-begin+drop-end", "delay-end", "fail-commit+drop-end", "lose-commit-reply", "drop-half-reply",
	"drop-end+drop-check", "drop-end+drop-answer", "drop-end+delay-answer", "drop-end+duplicate-answer", "drop-end+fail-check-query",
	"fail-apply", "slow-apply", "redeliver",
}

func TestCatalogueShards(t *testing.T) {
	mq, db, _ := existingStack(t, 4)
	on := kept{nameServer: mq.NameServer(), dsn: db.RootDSN()}
	var err error
	on.db, err = sql.Open("mysql", on.dsn)
	check(t, err)
	defer on.db.Close()

	text := "rate = 40\nduration = '6s'\n"
	for _, plan := range shardPlans {
		text += fmt.Sprintf("[[plan]]\nfaults = '%s'\nshare = 0.025\n", plan)
	}
	file := write(t, "shards.toml", text+"[[outage]]\nname = 'refuse-mysql'\nat = '1s'\nfor = '300ms'\n")

	// Both runs have one name and one seed, and must still not share an id.
	var committed, applied int
	for _, target := range []string{"reference", "null-is-rollback"} {
		t.Run(target, func(t *testing.T) {
			merged, status := mergeShards(t, launchShards(t, on, file, "--target", target))
			s, events := merged.summary(), merged.events()
			committed, applied = committed+s.Counts.Committed, applied+s.Counts.Applied["points"]
			if orders, points := on.count(t, "orders"), on.count(t, "points_ledger"); orders != committed || points != applied {
				t.Errorf("the runs count %d orders and %d applies; MySQL has %d and %d", committed, applied, orders, points)
			}
			if !s.Settled || len(s.Missing) > 0 || len(s.NotTested) > 0 || s.Run.Rate != 40 || s.Counts.Requested-s.Counts.Warmup != 240 || len(s.Outages) != 1 {
				t.Errorf("settled %v, missing %v, not tested %v, rate %v, outages %v, counts %+v", s.Settled, s.Missing, s.NotTested, s.Run.Rate, s.Outages, s.Counts)
			}
			assertFaultsRoam(t, events)
			if target == "reference" {
				if status != 0 {
					t.Errorf("exit status %d, violations %v", status, s.Violations)
				}
				return
			}
			unapplied := on.count(t, "orders WHERE order_no NOT IN (SELECT order_no FROM points_ledger)")
			if lost := s.Violations[oracles.Lost]; status != 1 || lost == 0 || lost != unapplied {
				t.Errorf("exit status %d, violations %v; MySQL has %d orders with no points", status, s.Violations, unapplied)
			}
		})
	}

	t.Run("a shard is interrupted", func(t *testing.T) {
		shards := launchShards(t, on, file)
		shards[1].await(`load +requested`)
		shards[1].interrupt()
		merged, status := mergeShards(t, shards)
		if missing := fmt.Sprint(merged.summary().Missing); status != 2 || !strings.Contains(missing, "shard 1 has ended early") {
			t.Errorf("exit status %d, missing %s", status, missing)
		}
	})
}

// launchShards starts three shards, each in a process of its own.
func launchShards(t *testing.T, on kept, args ...string) (shards []*launched) {
	const count = 3
	args = append(args, "--run", "catalogue", "--namesrv", on.nameServer, "--mysql", on.dsn)
	for i := range count {
		dir := filepath.Join(t.TempDir(), "shard")
		if *keepRuns != "" {
			dir = filepath.Join(*keepRuns, fmt.Sprint(strings.ReplaceAll(t.Name(), "/", "-"), "-", i))
		}
		shard := launch(t, append(slices.Clone(args), "--shard", fmt.Sprintf("%d/%d", i, count), "--out", dir)...)
		shard.dir = dir
		shards = append(shards, shard)
	}
	return shards
}

// mergeShards waits for the shards to end, and merges them.
func mergeShards(t *testing.T, shards []*launched) (merged *launched, status int) {
	var dirs []string
	for i, shard := range shards {
		dirs = append(dirs, shard.dir)
		// Alone, a shard can prove a conflict that passed its own tap, but no loss.
		status, s := shard.wait(), shard.summary()
		if status == 0 || status == exitError || s.Business != oracles.Inconclusive || !strings.Contains(fmt.Sprint(s.Missing), "these are missing") {
			t.Errorf("shard %d alone: exit status %d, violations %v, missing %v", i, status, s.Violations, s.Missing)
		}
	}
	merged = &launched{t: t, dir: dirs[0] + "-merged"}
	var printed bytes.Buffer
	status = execute(t.Context(), append([]string{"merge", "--out", merged.dir}, dirs...), &printed, &printed)
	t.Logf("merge printed:\n%s", &printed)
	again, err := results.Judge(merged.dir)
	if check(t, err); again.Verdict.ExitCode() != status || !reflect.DeepEqual(again.Counts, merged.summary().Counts) {
		t.Errorf("verify says %v, with counts %+v", again.Verdict, again.Counts)
	}
	return merged, status
}

// assertFaultsRoam shows that the run met what makes shards hard, and that a
// fault meant for the first of something still fired once.
func assertFaultsRoam(t *testing.T, byID map[string][]history.Event) {
	away := map[history.Kind]int{}
	for id, events := range byID {
		invoke := slices.IndexFunc(events, func(e history.Event) bool { return e.Kind == history.Invoke })
		hits := map[string]int{}
		for _, e := range events {
			if invoke >= 0 && e.Source != events[invoke].Source {
				away[e.Kind]++
			}
			if e.Kind == history.Hit {
				hits[e.Name]++
			}
		}
		for _, fault := range []string{"drop-check", "drop-answer", "delay-answer", "fail-apply", "slow-apply", "redeliver"} {
			if hits[fault] > 1 {
				t.Errorf("%s fired %d times for %s", fault, hits[fault], id)
			}
		}
	}
	if len(away) != 3 || away[history.Check] == 0 || away[history.Answer] == 0 || away[history.Hit] == 0 {
		t.Errorf("events at another shard than the operation's own: %v; want checks, answers and hits alone", away)
	}
}
