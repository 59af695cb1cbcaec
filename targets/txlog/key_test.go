package txlog

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"pgregory.net/rapid"
)

func message(keys string) *primitive.Message {
	return primitive.NewMessage("events", []byte("{}")).WithKeys([]string{keys})
}

func TestEachStampIsNew(t *testing.T) {
	msg := message("A-1")
	first, second := Stamp(msg), Stamp(msg)
	if first == second || msg.GetProperty(KeyProperty) != second {
		t.Errorf("stamped %q, then %q; the message has %q", first, second, msg.GetProperty(KeyProperty))
	}
}

func TestKeyHoldsItsTimeAndBusinessKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := time.UnixMilli(rapid.Int64Range(0, 1e13-2).Draw(t, "now"))
		business := rapid.StringN(0, 300, -1).Draw(t, "business")
		key := newKey(now, business)
		if at, err := keyTime(key); err != nil || !at.Equal(now) {
			t.Fatalf("keyTime(%q) = %v, %v", key, at, err)
		}
		got := BusinessKey(key)
		if !utf8.ValidString(key) || !strings.HasPrefix(business, got) || len(business) <= 224 && got != business {
			t.Fatalf("BusinessKey(%q) = %q", key, got)
		}
		if key < timePrefix(now) || key >= timePrefix(now.Add(time.Millisecond)) || key >= horizonKey {
			t.Fatalf("%q does not sort by its time", key)
		}
	})
}

func TestForeignKeysAreRefused(t *testing.T) {
	good := newKey(time.Now(), "A")
	for _, key := range []string{"", "A-1", horizonKey, good[:keyPrefix-1], "-" + good[1:], good + strings.Repeat("x", maxKey)} {
		if _, err := keyTime(key); err == nil || BusinessKey(key) != "" {
			t.Errorf("%q was taken for a key", key)
		}
	}
}
