package proc

import (
	"bytes"
	"strings"
)

const masked = "***"

// Mask replaces each stretch of text that is covered by secrets, overlapping
// ones included, with three asterisks. Empty secrets are ignored.
func Mask(text string, secrets []string) string {
	m := newMasker(secrets)
	return string(m.feed([]byte(text), true))
}

// masker masks a stream. How the stream is cut up does not change the result.
type masker struct {
	secrets [][]byte
	held    []byte // the end of the input so far, which may begin a secret
	covered int    // how many bytes of held belong to a secret already found
	hiding  bool   // whether the last byte before held was hidden
}

func newMasker(secrets []string) *masker {
	m := &masker{}
	for _, secret := range secrets {
		// A value read from a file often ends in a newline that is not printed.
		if secret = strings.TrimSpace(secret); secret != "" {
			m.secrets = append(m.secrets, []byte(secret))
		}
	}
	return m
}

// feed returns as much of the masked stream as is certain; all of it if last.
func (m *masker) feed(p []byte, last bool) []byte {
	if len(m.secrets) == 0 {
		return p
	}
	m.held = append(m.held, p...)
	text := m.held
	out := make([]byte, 0, len(text))
	i := 0
	for ; i < len(text); i++ {
		length, undecided := m.match(text[i:])
		if undecided && !last {
			break
		}
		m.covered = max(m.covered, length)
		switch {
		case m.covered == 0:
			out = append(out, text[i])
		case !m.hiding:
			out = append(out, masked...)
		}
		m.hiding = m.covered > 0
		m.covered = max(m.covered-1, 0)
	}
	m.held = append(text[:0], text[i:]...)
	return out
}

// match gives the length of the longest secret that text begins with, and
// whether more text could complete another.
func (m *masker) match(text []byte) (length int, undecided bool) {
	for _, secret := range m.secrets {
		switch {
		case secret[0] != text[0]:
		case bytes.HasPrefix(text, secret):
			length = max(length, len(secret))
		case bytes.HasPrefix(secret, text):
			undecided = true
		}
	}
	return length, undecided
}
