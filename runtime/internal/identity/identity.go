// Package identity keeps the key by which clients and agents know a gateway.
package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/verge-runtime/verge/internal/durable"
)

// Certificate returns one for the given hosts, of the key in a state folder, which it makes
// if there is none. It never expires: the key is what is pinned, and a box's clock may be anything.
func Certificate(stateDir string, hosts []string) (tls.Certificate, error) {
	path := filepath.Join(stateDir, "tls.pem")
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = generate(path)
	}
	var stored tls.Certificate
	if err == nil {
		stored, err = tls.LoadX509KeyPair(path, path)
	}
	if err == nil {
		stored.Certificate[0], err = sign(stored.PrivateKey.(crypto.Signer), hosts)
	}
	if err == nil {
		stored.Leaf, err = x509.ParseCertificate(stored.Certificate[0])
	}
	if err != nil {
		return stored, fmt.Errorf("the gateway's key, %s: %w", path, err)
	}
	return stored, nil
}

func sign(key crypto.Signer, hosts []string) ([]byte, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "verge gateway"}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
}

func generate(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	certificate, err := sign(key, nil)
	if err != nil {
		return err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...), 0o600)
}
