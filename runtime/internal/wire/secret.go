package wire

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/s2"
)

// Secret is shared by the gateway and one node, or one token.
//
// Every message is signed with it. Rights to subjects are not enough: a client may name
// any subject for the reply to a request, and so have JetStream publish there for it.
type Secret []byte

// NewSecret returns a random one.
func NewSecret() Secret { return Secret(rand.Text()) }

func (s Secret) sum(purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write(append([]byte(purpose), 0))
	mac.Write(data)
	return mac.Sum(nil)
}

// Password is what NATS is shown. It does not give away the secret.
func (s Secret) Password() string {
	return base64.RawURLEncoding.EncodeToString(s.sum("password", nil))
}

// Admits checks a password.
func (s Secret) Admits(password string) bool {
	return hmac.Equal([]byte(password), []byte(s.Password()))
}

// ForNode derives a node's secret from a token's.
func (s Secret) ForNode(nonce string) Secret { return s.sum("node", []byte(nonce)) }

// Seal encodes, compresses and signs a message for a subject.
func Seal[T any](s Secret, subject string, message *T) []byte {
	text, err := json.Marshal(message, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // every message has a JSON form
	}
	data := s2.Encode(nil, text)
	return append(data, s.sum(subject, data)...)
}

// MaxMessageBytes bounds a message before it is compressed.
const MaxMessageBytes = 16 << 20

// IsTooLarge reports whether Open would refuse a sealed message for its size.
func IsTooLarge(sealed []byte) bool {
	size, err := s2.DecodedLen(sealed)
	return err != nil || size > MaxMessageBytes
}

// ErrForged is the fate of a message that the secret's other holder did not send.
var ErrForged = errors.New("a message has the wrong signature")

// Open undoes Seal.
func Open[T any](s Secret, subject string, sealed []byte) (*T, error) {
	cut := len(sealed) - sha256.Size
	if cut < 0 || !hmac.Equal(sealed[cut:], s.sum(subject, sealed[:cut])) {
		return nil, ErrForged
	}
	if IsTooLarge(sealed) {
		return nil, errors.New("a message is too large")
	}
	text, err := s2.Decode(nil, sealed[:cut])
	if err != nil {
		return nil, err
	}
	message := new(T)
	return message, json.Unmarshal(text, message)
}
