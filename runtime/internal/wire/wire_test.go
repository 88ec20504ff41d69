package wire_test

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func TestASealedMessageOpensOnlyWholeAndWithItsSecretAndSubject(t *testing.T) {
	secret := wire.NewSecret()
	sent := &wire.Report{Key: "a", Log: &wire.Log{Offset: 3, Data: []byte("\xff\x00")}}
	sealed := wire.Seal(secret, "subject", sent)
	got, err := wire.Open[wire.Report](secret, "subject", sealed)
	if err != nil || !reflect.DeepEqual(got, sent) {
		t.Fatalf("got %+v, %v", got, err)
	}
	refused := func(what string, secret wire.Secret, subject string, sealed []byte) {
		if _, err := wire.Open[wire.Report](secret, subject, sealed); !errors.Is(err, wire.ErrForged) {
			t.Errorf("%s gave %v", what, err)
		}
	}
	refused("another secret", wire.NewSecret(), "subject", sealed)
	refused("another subject", secret, "other", sealed)
	for i := range sealed {
		changed := slices.Clone(sealed)
		changed[i] ^= 1
		refused("a changed bit", secret, "subject", changed)
		refused("a part of it", secret, "subject", sealed[:i])
	}
}

func TestAMessageThatIsTooLargeIsNotUnpacked(t *testing.T) {
	secret := wire.NewSecret()
	sealed := wire.Seal(secret, "subject", &wire.Report{Key: strings.Repeat("a", 16<<20)})
	if _, err := wire.Open[wire.Report](secret, "subject", sealed); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}

// Agents that have joined keep their secrets across an upgrade. The values are from Python's hmac.
func TestWhatIsDerivedFromASecretNeverChanges(t *testing.T) {
	secret := wire.Secret("secret")
	got := secret.Password()
	if got != "Aw7pTRtVJQVCG3RWhA1n7hkwQR3x1ru1ky7BKLDGLWc" {
		t.Errorf("its password is %s", got)
	}
	got = secret.ForNode("nonce").Password()
	if got != "Z3tk_jmpV3vNMeliDg6Vw4auDQ0geUUCbuLGvRAPx8U" {
		t.Errorf("its node's password is %s", got)
	}
	if !secret.Admits(secret.Password()) || secret.Admits("") || secret.Admits(secret.ForNode("nonce").Password()) {
		t.Error("it does not admit its own password, and that alone")
	}
	if bytes.Equal(secret.ForNode("a"), secret.ForNode("b")) {
		t.Error("two nodes have the same secret")
	}
}

func TestATokenSurvivesATerminalButNotBeingCut(t *testing.T) {
	c := &wire.Credential{Route: wire.Route{Addresses: []string{"gateway.test:4222"}, Fingerprint: "pin"}, ID: "id", Secret: wire.NewSecret()}
	token := c.Token()
	got, err := wire.ParseToken(" " + token[:40] + "\r\n  " + token[40:] + "\n")
	if err != nil || !reflect.DeepEqual(got, c) {
		t.Errorf("got %+v, %v", got, err)
	}
	bad := []string{token[1:], (&wire.Credential{ID: "no address"}).Token()}
	for i := range token {
		bad = append(bad, token[:i])
	}
	for _, text := range bad {
		if _, err := wire.ParseToken(text); err == nil {
			t.Errorf("%q was taken for a token", text)
		}
	}
}

func TestTheOlderSideIsNamed(t *testing.T) {
	if err := wire.CheckVersions(2, 2); err != nil {
		t.Error(err)
	}
	for want, err := range map[string]error{"the agent is too old": wire.CheckVersions(1, 2), "the gateway is too old": wire.CheckVersions(3, 2)} {
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// covers is NATS's matching of a subject with a pattern.
func covers(pattern, subject string) bool {
	words := strings.Split(subject, ".")
	for _, want := range strings.Split(pattern, ".") {
		switch {
		case len(words) == 0:
			return false
		case want == ">":
			return true
		case want != "*" && want != words[0]:
			return false
		}
		words = words[1:]
	}
	return len(words) == 0
}

func TestRightsCoverOnlyTheHoldersOwnSubjects(t *testing.T) {
	node, token := wire.NodeRights("a"), wire.JoinRights("a")
	for _, c := range []struct {
		allowed []string
		subject string
		want    bool
	}{
		{node.Pub.Allow, wire.ReportSubject("a"), true},
		{node.Pub.Allow, wire.HeartbeatSubject("a"), true},
		{node.Pub.Allow, wire.FragmentSubject("a"), true},
		{node.Sub.Allow, wire.Inbox("a") + ".x", true},
		{node.Pub.Allow, wire.ReportSubject("ab"), false},
		{node.Pub.Allow, wire.HeartbeatSubject("ab"), false},
		{node.Pub.Allow, wire.FragmentSubject("ab"), false},
		{node.Pub.Allow, wire.RequestSubject("a"), false},
		{node.Pub.Allow, wire.JoinSubject("a"), false},
		{node.Sub.Allow, wire.Inbox("ab") + ".x", false},
		{node.Sub.Allow, wire.RequestSubject("ab"), false},
		{token.Pub.Allow, wire.JoinSubject("a"), true},
		{token.Pub.Allow, wire.ReportSubject("a"), false},
	} {
		if slices.ContainsFunc(c.allowed, func(pattern string) bool { return covers(pattern, c.subject) }) != c.want {
			t.Errorf("whether %q covers %s should be %t", c.allowed, c.subject, c.want)
		}
	}
}

func TestADurationNeverOverflows(t *testing.T) {
	got := wire.Duration(1.5)
	if got != 1500*time.Millisecond {
		t.Errorf("1.5 s is %v", got)
	}
	got = wire.Duration(math.Inf(1))
	if got < 30*365*24*time.Hour {
		t.Errorf("for ever is %v", got)
	}
}
