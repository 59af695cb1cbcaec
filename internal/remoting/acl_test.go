package remoting

import "testing"

func TestSignatureCoversValuesInKeyOrderAndTheBody(t *testing.T) {
	request := Frame{Fields: Fields{{"topic", "orders"}, {"queueId", "7"}}, Body: []byte("body")}
	// printf key7ordersbody | openssl dgst -sha1 -hmac secret -binary | base64
	const want = "SerzBjdrmhMDD80Yzv7o30kxEKo="
	if signed := (Credentials{"key", "secret"}).sign(request).Fields; signed.Get("Signature") != want || signed.Get("AccessKey") != "key" {
		t.Errorf("got %v", signed)
	}
	if unsigned := (Credentials{}).sign(request).Fields; len(unsigned) != 2 || unsigned[0].Key != "topic" {
		t.Errorf("with no credentials: %v", unsigned)
	}
}
