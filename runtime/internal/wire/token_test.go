package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
)

func certificate(t *testing.T, notBefore time.Time) (leaf *x509.Certificate, asPEM []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{DNSNames: []string{"nats.test"}, NotBefore: notBefore, NotAfter: notBefore.AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err = x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return leaf, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func TestAServerIsKnownByItsPinOrItsAuthorityWhateverTheClockSays(t *testing.T) {
	longAgo, farOff := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2201, 1, 1, 0, 0, 0, 0, time.UTC)
	old, oldRoots := certificate(t, longAgo)
	future, futureRoots := certificate(t, farOff)
	at := []string{"other.test:4222", "nats.test:4222"}
	for name, c := range map[string]struct {
		route Route
		leaf  *x509.Certificate
		want  bool
	}{
		"its pin":                     {Route{Fingerprint: api.Fingerprint(old)}, old, true},
		"another pin":                 {Route{Addresses: at, Fingerprint: api.Fingerprint(future), Roots: oldRoots, Issued: longAgo}, old, false},
		"the clock is ahead":          {Route{Addresses: at, Roots: oldRoots, Issued: longAgo}, old, true},
		"the clock is behind":         {Route{Addresses: at, Roots: futureRoots, Issued: farOff}, future, true},
		"it expired before the token": {Route{Addresses: at, Roots: oldRoots, Issued: longAgo.AddDate(2, 0, 0)}, old, false},
		"another authority":           {Route{Addresses: at, Roots: futureRoots, Issued: longAgo}, old, false},
		"another name":                {Route{Addresses: at[:1], Roots: oldRoots, Issued: longAgo}, old, false},
		"an address that has no name": {Route{Addresses: []string{":4222"}, Roots: oldRoots, Issued: longAgo}, old, false},
	} {
		err := c.route.verify(tls.ConnectionState{PeerCertificates: []*x509.Certificate{c.leaf}})
		if (err == nil) != c.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
