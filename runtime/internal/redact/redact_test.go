package redact

import (
	"errors"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestSecretsAreHiddenHoweverALogIsCut(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	set := setOf([]string{"bb", "aab\na", "aab"})
	twin := strings.NewReplacer("aab\na", Mask, "aab", Mask, "bb", Mask)
	for range 2000 {
		text := make([]byte, rng.IntN(40))
		for i := range text {
			text[i] = "ab\n"[rng.IntN(3)]
		}
		var got strings.Builder
		w := set.Writer(&got)
		for rest := text; len(rest) > 0; {
			n, _ := w.Write(rest[:1+rng.IntN(len(rest))])
			rest = rest[n:]
		}
		w.Flush()
		if want := twin.Replace(string(text)); got.String() != want {
			t.Fatalf("%q: got %q, want %q", text, got.String(), want)
		}
	}
}

func TestPiecesOfASecretAreHidden(t *testing.T) {
	const netrc = "machine files.example.org\r\nlogin svc\r\npassword made-up-Pw81"
	const phrase = "correct horse battery staple"
	const key = "{\n \"key\": \"BEGIN\\nMIIEvQ\\/IBAD\\nhunter\\u0032\\n\"\n}"
	for _, c := range []struct{ secret, printed, want string }{
		{netrc, "login svc\nmachine files.example.org\n", "[secret]\n[secret]\n"},
		{netrc, "3: password made-up-Pw81", "3: [secret]"},
		{netrc, "the password is made-up-Pw81", "the password is [secret]"},
		{"USER=svc\nPASS=tr0ub4dor", "tr0ub4dor", "[secret]"},
		{"postgres://svc:s3cr3t-x@db/site", "bad login s3cr3t-x", "bad login [secret]"},
		{key, "{ MIIEvQ/IBAD\nhunter2 }", "{ [secret]\n[secret] }"},
		{`pa\tss\word`, "pa\tss\\word patssword", "[secret] [secret]"},
		{"two  words", "two words", "[secret]"},
		{"user=bob\npassword=swordfish", "bob\nswordfish\nbob's password is swordfish", "[secret]\n[secret]\nbob's password is [secret]"},
		{"pin: 1234\ndebug: true", "1234\nit is true of 1234", "[secret]\nit is true of 1234"},
		{phrase, "battery\n  2 correct\r\nhorse staple", "[secret]\n  2 [secret]\r\n[secret] [secret]"},
		{phrase, "battery low\nthe horse\nhorses\nhors", "battery low\nthe horse\nhorses\nhors"},
		{"top secret plan", "top secret plan: top\nsecret", "[secret]: [secret]\n[secret]"},
		{"42", "pin 42", "pin [secret]"},
	} {
		if got := New(c.secret).Error(errors.New(c.printed)).Error(); got != c.want {
			t.Errorf("%q printed as %q: got %q, want %q", c.secret, c.printed, got, c.want)
		}
		var log strings.Builder
		w := New(c.secret).Writer(&log)
		for i := range len(c.printed) {
			_, _ = w.Write([]byte{c.printed[i]})
		}
		w.Flush()
		if log.String() != c.want {
			t.Errorf("%q printed by the byte as %q: got %q, want %q", c.secret, c.printed, log.String(), c.want)
		}
	}
}

func TestASecretIsHiddenWhenBashQuotesIt(t *testing.T) {
	for _, secret := range []string{"pa$$w0rd!x&y(1)", "one two six ten", `it's "a\b"`, "ab\tcd\nef"} {
		cmd := exec.Command("bash", "-c", `printf 'is %q\n' "$S"; declare -p S; set -x; true "$S"`)
		cmd.Env = []string{"S=" + secret}
		printed, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatal(err)
		}
		got := New(secret).Error(errors.New(string(printed))).Error()
		got = strings.NewReplacer("$'", "", "'", "", `"`, "").Replace(got)
		if got != "is [secret]\ndeclare -x S=[secret]\n+ true [secret]\n" {
			t.Errorf("%q printed as %q: got %q", secret, printed, got)
		}
	}
}
