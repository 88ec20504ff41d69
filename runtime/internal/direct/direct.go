// Package direct sends content from one agent straight to another, over TLS 1.3. Each agent makes a key when it
// starts, which never leaves its memory, and the gateway tells each end the other's.
//
// The receiver names a grant. Then it sends lists of pieces, and the source answers each with its clock and their
// bytes. So the receiver sets the pace, and checks all that comes; the source only reads.
package direct

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// protocol is agreed on in the handshake.
const protocol = "verge-direct/1"

// Identity is one run of an agent.
type Identity struct {
	Key         wire.PeerKey
	certificate func() (*tls.Certificate, error)
}

// NewIdentity makes a key.
func NewIdentity() *Identity {
	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness never fails
	return &Identity{Key: wire.PeerKey(public), certificate: sync.OnceValues(func() (*tls.Certificate, error) {
		template := &x509.Certificate{} // only its key is looked at
		signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}, err
	})}
}

var errStranger = errors.New("its key is not one that the gateway has vouched for")

// config serves for either end. The handshake proves that the other holds the key that it shows.
func (id *Identity) config(isExpected func(wire.PeerKey) bool) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return id.certificate() },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return id.certificate() },
		VerifyConnection: func(s tls.ConnectionState) error {
			key, hasKey := keyOf(&s)
			if !hasKey || !isExpected(key) {
				return errStranger
			}
			return nil
		},
	}
}

func keyOf(s *tls.ConnectionState) (key wire.PeerKey, found bool) {
	if len(s.PeerCertificates) == 0 {
		return key, false
	}
	public, found := s.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	copy(key[:], public)
	return key, found
}

// batchBytes of TLS records, which have 16 KiB each, go in one system call.
const batchBytes = 256 << 10

func appendGrant(to []byte, id string) []byte { return append(append(to, byte(len(id))), id...) }

func readGrant(r io.Reader) (id string, err error) {
	var size [1]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return "", err
	}
	text := make([]byte, size[0])
	_, err = io.ReadFull(r, text)
	return string(text), err
}

func appendPieces(to []byte, pieces []blob.Piece) []byte {
	to = binary.BigEndian.AppendUint16(to, uint16(len(pieces)))
	to, _ = binary.Append(to, binary.BigEndian, pieces) // they have a fixed size
	return to
}

func readPieces(r io.Reader) ([]blob.Piece, error) {
	var count uint16
	if err := binary.Read(r, binary.BigEndian, &count); err != nil {
		return nil, err
	}
	if count > wire.MostWanted {
		return nil, fmt.Errorf("%d pieces are asked for at once", count)
	}
	pieces := make([]blob.Piece, count)
	if err := binary.Read(r, binary.BigEndian, pieces); err != nil {
		return nil, err
	}
	_, err := blob.PartBytes(pieces)
	return pieces, err
}
