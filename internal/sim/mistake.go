package sim

// Mistake is a flaw in how the simulated service is put together, outside its
// policy and its order state machine. The zero value is none.
type Mistake string

// The mistakes.
const (
	CommitFirst           Mistake = "commit-first"             // answers commit before MySQL has committed
	CommitErrorIsRollback Mistake = "commit-error-is-rollback" // takes an error from COMMIT for a rollback
	SendBeforeCommit      Mistake = "send-before-commit"       // a plain message, then the transaction
	SendAfterCommit       Mistake = "send-after-commit"        // the transaction, then a plain message
	IdleProducer          Mistake = "idle-producer"            // unknown to the broker after a reconnect, until it sends
	NoDedupe              Mistake = "no-dedupe"                // the consumer trusts single delivery
	CheckThenInsert       Mistake = "check-then-insert"        // reads the inbox, which has no unique key, and applies later
	InboxFirst            Mistake = "inbox-first"              // writes the inbox outside the effect's transaction
	AckOnError            Mistake = "ack-on-error"             // the consumer swallows a handler's error
	SecondsAsMillis       Mistake = "seconds-as-millis"        // the wrong unit for the due time
	ThreadPool            Mistake = "thread-pool"              // hands ordered messages to a pool
	NoSelector            Mistake = "no-selector"              // a sharding key without a queue selector
	RetryLater            Mistake = "retry-later"              // an orderly consumer moves past a failed message
	NoBuffer              Mistake = "no-buffer"                // applies versions as a reordering transport brings them
	AckBuffered           Mistake = "ack-buffered"             // acknowledges what only sits in memory
)
