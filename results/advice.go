package results

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/checkback/checkback/oracles"
	"github.com/checkback/checkback/oracles/history"
)

// fixes holds the usual remedies. The first row whose invariant fits, and whose
// words are in the finding's cause, applies.
var fixes = []struct {
	invariant  oracles.Invariant
	words, fix string
}{
	{oracles.Lost, "could still commit", "A missing row does not prove a rollback. Write a transaction-log row in the business transaction, and let the check-back claim the same key before it answers rollback, so that a late commit fails."},
	{oracles.Lost, "answered with rollback", "Answer unknown after an error or a timeout. Read the evidence from the primary, in a row that is never deleted and outlives the process."},
	{oracles.Lost, "told the broker to roll back", "An error from COMMIT does not prove a rollback. Return unknown, and let the check-back decide."},
	{oracles.Lost, "no message reached", "Send a transactional message, or write the message to an outbox table in the same transaction."},
	{oracles.Lost, "never applied", "Acknowledge a message only once its effect is committed. In an orderly consumer, suspend the queue to retry."},
	{oracles.Lost, "no check-back reached", "Start the producer, and have it send a heartbeat, when the service starts: the broker can only ask a registered producer."},
	{oracles.Lost, "never delivered", "Look at the broker: its log, flush and replication settings. Never give a transactional message a delay."},
	{oracles.Lost, "", "Let the check-back decide from durable evidence before the check budget runs out. The command checkback reconcile repairs discarded halves."},
	{oracles.Phantom, "", "Make the message visible only after COMMIT has returned: send it as a transactional message, and say commit outside the database transaction."},
	{oracles.Dirty, "", "Say commit only after COMMIT has returned, and let check-backs read committed rows only. In Spring, do not wrap the send in @Transactional."},
	{oracles.Conflict, "", "Once a check-back has answered rollback, the transaction must be unable to commit. Let both insert the same unique key in a transaction log."},
	{oracles.Stuck, "", "Let the check-back reach a decision: if there is no evidence of a commit, fence the transaction and answer rollback."},
	{oracles.DoubleApply, "", "Delivery is at least once. Insert the business key under a unique index, in the same transaction as the effect."},
	{oracles.OutOfOrder, "", "Send an entity's messages to one queue, consume them in an orderly way with no hand-off to a pool, and apply a version only after the one before it."},
	{oracles.VersionClash, "", "Give each entity one writer, or take the version from a conditional update of its row."},
	{oracles.Early, "", "Give the due time in milliseconds since the epoch, or check the delay level. Let the handler compare the order's deadline with the clock."},
	{oracles.BadTransition, "before it was due", "Put the deadline in the condition of the closing update, so that an early timer changes nothing."},
	{oracles.BadTransition, "no final state", "Acknowledge the timer only once the order is closed or paid. If it is not yet due, have it delivered again."},
	{oracles.BadTransition, "", "Change state in one conditional update (WHERE status = the expected state AND version = the expected version), and act only if it changed a row."},
}

func usualFix(f oracles.Finding) string {
	for _, row := range fixes {
		if row.invariant == f.Invariant && strings.Contains(f.Cause, row.words) {
			return row.fix
		}
	}
	return ""
}

// What the rows of a message's transaction, and of its effect, show if a
// finding is true. An empty text means that those rows say nothing.
var proofs = map[oracles.Invariant]struct{ source, effect string }{
	oracles.Lost:          {"A row: the transaction committed.", "No row: the consumer never applied it."},
	oracles.Phantom:       {"No row: the transaction rolled back.", "A row, if the consumer acted on it all the same."},
	oracles.Dirty:         {"The row as it is now. SQL cannot show when it became visible; the binlog can.", "The effect, which may be older than that row."},
	oracles.Conflict:      {"A row means that commit was the right decision; none, that rollback was.", "A row means that commit won."},
	oracles.Stuck:         {"A row means that the half needs commit; none, that it needs rollback.", ""},
	oracles.DoubleApply:   {"", "Two rows, or one that holds the effect twice."},
	oracles.OutOfOrder:    {"", "A later version was written before an earlier one, or without it."},
	oracles.VersionClash:  {"Two writes with one version.", "Which of them the consumer took."},
	oracles.Early:         {"Compare the order's deadline with the delivery above.", ""},
	oracles.BadTransition: {"The state that the order ended in. The binlog has the steps.", "The effects of its timer, which a paid order must not have."},
}

// confirmingSQL only reads. Where the history names no table, it has placeholders.
func confirmingSQL(r *oracles.Report, f oracles.Finding) string {
	var sources, effects []history.Table
	for _, t := range headerOf(r).Tables {
		switch {
		case t.Topic != "" && f.Topic != "" && t.Topic != f.Topic:
		case t.Consumer != "":
			effects = append(effects, t)
		default:
			sources = append(sources, t)
		}
	}
	var lines []string
	query := func(proof string, tables []history.Table, placeholder string) {
		if proof == "" {
			return
		}
		if len(tables) == 0 {
			tables, proof = []history.Table{{Name: placeholder, IDColumn: "business_key"}}, proof+" (Put in your own names.)"
		}
		lines = append(lines, "-- "+proof)
		for _, t := range tables[:min(len(tables), 5)] {
			if line := fmt.Sprintf("SELECT * FROM %s WHERE %s = %s;", sqlName(t.Name), sqlName(t.IDColumn), sqlText(f.ID)); !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	query(proofs[f.Invariant].source, sources, "business_table")
	query(proofs[f.Invariant].effect, effects, "consumer_table")
	return strings.Join(lines, "\n")
}

var sqlSafe = regexp.MustCompile(`^[\w.:/@+-]*$`)

func sqlName(name string) string { return "`" + strings.ReplaceAll(plain(name), "`", "``") + "`" }

// sqlText means the same in every SQL mode.
func sqlText(text string) string {
	if sqlSafe.MatchString(text) {
		return "'" + text + "'"
	}
	return fmt.Sprintf("_utf8mb4 x'%x'", text)
}

// tellingKinds are the events to keep of a timeline that is too long to show.
func tellingKinds(invariant oracles.Invariant) []history.Kind {
	return map[oracles.Invariant][]history.Kind{
		oracles.OutOfOrder:    {history.Hit, history.Send, history.Apply},
		oracles.VersionClash:  {history.Send},
		oracles.DoubleApply:   {history.Hit, history.Deliver, history.Apply},
		oracles.Early:         {history.Invoke, history.Send, history.Deliver, history.Transition},
		oracles.BadTransition: {history.Hit, history.Send, history.Transition},
	}[invariant]
}

func headerOf(r *oracles.Report) *history.Header {
	if r.Run == nil {
		return &history.Header{}
	}
	return r.Run
}
