package signed

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
)

// Keys are in the PEM forms that OpenSSL writes.

// NewKey writes a private key, and its public key beside it as PATH.pub. It replaces neither.
func NewKey(path string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	secret, _ := x509.MarshalPKCS8PrivateKey(private) // both know Ed25519
	shown, _ := x509.MarshalPKIXPublicKey(public)
	if err := writePEM(path, "PRIVATE KEY", secret, 0o600); err != nil {
		return err
	}
	return writePEM(path+".pub", "PUBLIC KEY", shown, 0o644)
}

func writePEM(path, kind string, data []byte, mode os.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return cmp.Or(pem.Encode(f, &pem.Block{Type: kind, Bytes: data}), f.Close())
}

// ReadPrivateKey reads a key to sign with.
func ReadPrivateKey(path string) (ed25519.PrivateKey, error) {
	return readKey[ed25519.PrivateKey](path, "private", x509.ParsePKCS8PrivateKey)
}

// ReadPublicKey reads a key to trust.
func ReadPublicKey(path string) (ed25519.PublicKey, error) {
	return readKey[ed25519.PublicKey](path, "public", x509.ParsePKIXPublicKey)
}

func readKey[K any](path, kind string, parse func([]byte) (any, error)) (key K, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return key, err
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := parse(block.Bytes) // it is then of no type
		if key, ok := parsed.(K); ok {
			return key, nil
		}
	}
	return key, fmt.Errorf("%s is not an Ed25519 %s key in PEM; verge policy keygen makes a pair", path, kind)
}
