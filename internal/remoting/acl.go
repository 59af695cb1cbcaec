package remoting

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"slices"
	"strings"
)

// Credentials are for a broker with access control. The zero value is none.
type Credentials struct{ AccessKey, SecretKey string }

// sign adds RocketMQ's signature: an HMAC of the fields' values, in the order of
// their keys, and of the body.
func (c Credentials) sign(f Frame) Frame {
	if c.AccessKey == "" {
		return f
	}
	f.Fields = append(slices.Clone(f.Fields), Field{"AccessKey", c.AccessKey})
	slices.SortFunc(f.Fields, func(a, b Field) int { return strings.Compare(a.Key, b.Key) })
	mac := hmac.New(sha1.New, []byte(c.SecretKey))
	for _, field := range f.Fields {
		mac.Write([]byte(field.Value))
	}
	mac.Write(f.Body)
	f.Fields = append(f.Fields, Field{"Signature", base64.StdEncoding.EncodeToString(mac.Sum(nil))})
	return f
}
