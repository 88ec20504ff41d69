package api

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
)

// DefaultAddress is where a gateway listens, and a client looks, unless told otherwise.
const DefaultAddress = "127.0.0.1:7411"

// The files in a data folder that tell a client how to reach its gateway.
const (
	TokenFile       = "token"
	AddressFile     = "address"
	FingerprintFile = "fingerprint"
)

// Fingerprint identifies a certificate's key, in the form that curl's --pinnedpubkey takes.
func Fingerprint(c *x509.Certificate) string {
	sum := sha256.Sum256(c.RawSubjectPublicKeyInfo)
	return "sha256//" + base64.StdEncoding.EncodeToString(sum[:])
}
