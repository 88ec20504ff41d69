package executor

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestSecretsAreHiddenHoweverALogIsCut(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		text := make([]byte, rng.IntN(40))
		for i := range text {
			text[i] = "ab\n"[rng.IntN(3)]
		}
		var got strings.Builder
		r := &redactor{out: &got, secrets: [][]byte{[]byte("aab\na"), []byte("aab"), []byte("bb")}}
		for rest := text; len(rest) > 0; {
			n, _ := r.Write(rest[:1+rng.IntN(len(rest))])
			rest = rest[n:]
		}
		r.flush()
		if want := strings.NewReplacer("aab\na", "[secret]", "aab", "[secret]", "bb", "[secret]").Replace(string(text)); got.String() != want {
			t.Fatalf("%q: got %q, want %q", text, got.String(), want)
		}
	}
}
