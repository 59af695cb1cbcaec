package scenario

import "github.com/checkback/checkback/internal/remoting"

// Identify returns what m's id selector finds in a message sent to topic, or ""
// if that is some other message.
func (m *Message) Identify(topic string, sent *remoting.Message) string {
	if m.Topic != topic || (m.Tag != "" && m.Tag != sent.Properties.Get(remoting.PropTags)) {
		return ""
	}
	var body []byte
	if m.ID.From == Body {
		body, _ = sent.Payload() // a body that cannot be read holds no id
	}
	return m.ID.Find(sent.Properties.Get, body)
}
