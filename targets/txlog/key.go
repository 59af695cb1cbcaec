package txlog

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// KeyProperty is the message property that holds the key of its transaction.
const KeyProperty = "TXLOG_KEY"

// A key is "milliseconds/random/business key". The time comes first so that
// inserts append to the index and pruning removes a prefix of it.
const (
	timeDigits  = 13
	randomChars = 16 // 80 bits
	keyPrefix   = timeDigits + 1 + randomChars + 1
	maxKey      = 255
)

// Stamp gives msg a new key and returns it. Each send has its own, even for a
// business key that was used before: a half must follow the fate of its own
// transaction, not that of an earlier or later attempt.
func Stamp(msg *primitive.Message) string {
	key := newKey(time.Now(), msg.GetKeys())
	msg.WithProperty(KeyProperty, key)
	return key
}

// BusinessKey returns the KEYS that the message had when it got key, cut to
// 224 bytes. It is empty if key did not come from Stamp.
func BusinessKey(key string) string {
	if _, err := keyTime(key); err != nil {
		return ""
	}
	return key[keyPrefix:]
}

func newKey(now time.Time, business string) string {
	business = business[:min(len(business), maxKey-keyPrefix)]
	for !utf8.ValidString(business) { // properties travel as text
		business = business[:len(business)-1]
	}
	return timePrefix(now) + "/" + rand.Text()[:randomChars] + "/" + business
}

func timePrefix(t time.Time) string {
	return fmt.Sprintf("%0*d", timeDigits, t.UnixMilli())
}

func keyTime(key string) (time.Time, error) {
	if len(key) >= keyPrefix && len(key) <= maxKey && key[timeDigits] == '/' && key[keyPrefix-1] == '/' {
		if ms, err := strconv.ParseUint(key[:timeDigits], 10, 63); err == nil {
			return time.UnixMilli(int64(ms)), nil
		}
	}
	return time.Time{}, fmt.Errorf("txlog: %.64q is not a key made by Stamp", key)
}
