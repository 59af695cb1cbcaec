package remoting

// Request codes.
const (
	CodeSend           = 10
	CodePull           = 11
	CodeQueryMessage   = 12
	CodeConsumerOffset = 14
	CodeCreateTopic    = 17
	CodeUpdateConfig   = 25
	CodeGetConfig      = 26
	CodeMaxOffset      = 30
	CodeSendBack       = 36
	CodeEnd            = 37
	CodeCheck          = 39
	CodeRoute          = 105
	CodeClusterInfo    = 106
	CodeProducers      = 204
	CodeSendV2         = 310
	CodeSendBatch      = 320
	CodeResumeCheck    = 323
	CodeLitePull       = 361
)

// Response codes.
const (
	Success           = 0
	SystemError       = 1
	flushDiskTimeout  = 10
	flushSlaveTimeout = 12
	NoSuchTopic       = 17
	PullNothingNew    = 19
	PullRetry         = 20
	PullOffsetMoved   = 21
	NotFound          = 22
)

// Stored reports whether a response to a send means that the broker stored the message.
func Stored(code int) bool {
	return code == Success || (code >= flushDiskTimeout && code <= flushSlaveTimeout)
}

// Values of an end request's commitOrRollback field.
const (
	EndUnknown  = 0
	EndCommit   = 8
	EndRollback = 12
)

// The broker's own topics and groups.
const (
	HalfTopic    = "RMQ_SYS_TRANS_HALF_TOPIC"
	DiscardTopic = "TRANS_CHECK_MAX_TIME_TOPIC"
	// ScanGroup's offset in HalfTopic is how far the broker has checked.
	ScanGroup = "CID_RMQ_SYS_TRANS"
	// A consumer group's retry topic is its name after RetryPrefix.
	RetryPrefix = "%RETRY%"
)

// Message properties.
const (
	PropKeys          = "KEYS"
	PropTags          = "TAGS"
	PropUniqueKey     = "UNIQ_KEY"
	PropTransactional = "TRAN_MSG"
	PropProducerGroup = "PGROUP"
	PropRealTopic     = "REAL_TOPIC"
	PropDelayLevel    = "DELAY"
	PropTimerAt       = "TIMER_DELIVER_MS"
	PropRetryTopic    = "RETRY_TOPIC"
	PropCheckTimes    = "TRANSACTION_CHECK_TIMES"
)
