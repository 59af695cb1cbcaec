package scenario

import "github.com/checkback/checkback/internal/remoting"

// Identify returns what m's id selector finds in a message sent to topic, or ""
// if that is some other message.
func (m *Message) Identify(topic string, sent *remoting.Message) string {
	if m.Topic != topic || (m.Tag != "" && m.Tag != sent.Properties.Get(remoting.PropTags)) {
		return ""
	}
	return m.ID.In(sent)
}

// In returns what the selector finds in a message. A nil selector finds nothing.
func (s *Selector) In(m *remoting.Message) string {
	if s == nil {
		return ""
	}
	var body []byte
	if s.From == Body {
		body, _ = m.Payload() // a body that cannot be read holds nothing
	}
	return s.Find(m.Properties.Get, body)
}
