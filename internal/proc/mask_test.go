package proc

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func ExampleMask() {
	fmt.Println(Mask("app:hunter2@tcp(db)/shop", []string{"hunter2"}))
	// Output: app:***@tcp(db)/shop
}

func TestMask(t *testing.T) {
	for _, c := range []struct {
		text, want string
		secrets    []string
	}{
		{"plain", "plain", []string{""}},
		{"a key, a key", "a ***, a ***", []string{"key\n"}},
		{"<abcdef>", "<***>", []string{"abc", "abcdef"}},
		{"<abcdef>", "<***>", []string{"abcd", "cdef"}},
		{"ends in sec", "ends in sec", []string{"secret"}},
		{"密码是口令。", "密码是***。", []string{"口令"}},
	} {
		require.Equal(t, c.want, Mask(c.text, c.secrets))
	}
}

func TestMaskingDoesNotDependOnWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(n int) string {
		var b strings.Builder
		for range n {
			b.WriteByte("abc"[random.IntN(3)])
		}
		return b.String()
	}
	for range 2000 {
		text, secrets := word(40), []string{word(2), word(3), word(5)}
		m := newMasker(secrets)
		var got []byte
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 6))
			got, rest = append(got, m.feed([]byte(rest[:n]), n == len(rest))...), rest[n:]
		}
		require.Equal(t, Mask(text, secrets), string(got))
		for _, secret := range secrets {
			require.NotContains(t, string(got), secret)
		}
	}
}
