package wire

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/verge-runtime/verge/runtime/api"
)

// Route says where NATS is, and how to know it.
type Route struct {
	Addresses []string `json:"at"` // each host:port
	// Fingerprint pins the key of the gateway's own server. An outside one is checked
	// against Roots, or else the system's.
	Fingerprint string    `json:"pin,omitempty"`
	Roots       []byte    `json:"roots,omitempty"` // PEM
	Issued      time.Time `json:"issued,omitzero"`
}

// Credential is what a node or a token's holder connects with.
type Credential struct {
	Route
	ID     string `json:"id"`
	Secret Secret `json:"secret"`
}

const tokenPrefix = "verge1_"

// Token writes a credential as one word.
func (c *Credential) Token() string {
	text, _ := json.Marshal(c) // it has a JSON form
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(text)
}

// ParseToken undoes Token, even after a terminal has folded it over lines.
func ParseToken(token string) (*Credential, error) {
	word, marked := strings.CutPrefix(strings.Join(strings.Fields(token), ""), tokenPrefix)
	text, err := base64.RawURLEncoding.DecodeString(word)
	c := &Credential{}
	if !marked || err != nil || json.Unmarshal(text, c) != nil || len(c.Addresses) == 0 {
		return nil, errors.New("the join token is cut short or is not one: it begins with " + tokenPrefix + ", and verge nodes token prints it")
	}
	return c, nil
}

// Connect opens a connection that is always TLS, and that comes back by itself.
func (c *Credential) Connect(more ...nats.Option) (*nats.Conn, error) {
	return c.Route.Connect(append(more, nats.UserInfo(c.ID, c.Secret.Password()), nats.CustomInboxPrefix(Inbox(c.ID)))...)
}

// Connect is Credential.Connect for a caller that gives its own user.
func (r *Route) Connect(more ...nats.Option) (*nats.Conn, error) {
	urls := make([]string, len(r.Addresses))
	for i, address := range r.Addresses {
		urls[i] = "tls://" + address
	}
	return nats.Connect(strings.Join(urls, ","), append([]nats.Option{
		nats.Secure(&tls.Config{InsecureSkipVerify: true, VerifyConnection: r.verify, MinVersion: tls.VersionTLS12}),
		nats.IgnoreDiscoveredServers(), nats.IgnoreAuthErrorAbort(), nats.Timeout(10 * time.Second),
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectJitter(0, 500*time.Millisecond),
		nats.PingInterval(10 * time.Second), nats.MaxPingsOutstanding(2),
		nats.ReconnectBufSize(-1), // what was not sent is sent again, and would otherwise come stale
	}, more...)...)
}

// verify does not trust this box's clock, which may be anything after a boot.
func (r *Route) verify(s tls.ConnectionState) error {
	leaf := s.PeerCertificates[0]
	if r.Fingerprint != "" {
		if got := api.Fingerprint(leaf); got != r.Fingerprint {
			return fmt.Errorf("the server's fingerprint is %s, not the gateway's %s", got, r.Fingerprint)
		}
		return nil
	}
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), CurrentTime: time.Now()}
	if options.CurrentTime.Before(r.Issued) || options.CurrentTime.After(leaf.NotAfter) {
		options.CurrentTime = r.Issued
	}
	if options.CurrentTime.Before(leaf.NotBefore) { // it has been renewed since
		options.CurrentTime = leaf.NotBefore
	}
	for _, c := range s.PeerCertificates[1:] {
		options.Intermediates.AddCert(c)
	}
	if r.Roots != nil {
		options.Roots = x509.NewCertPool()
		options.Roots.AppendCertsFromPEM(r.Roots)
	}
	var err error
	for _, address := range r.Addresses {
		options.DNSName, _, _ = net.SplitHostPort(address)
		if _, err = leaf.Verify(options); err == nil && options.DNSName != "" {
			return nil
		}
	}
	return fmt.Errorf("checking the NATS server's certificate: %w", err)
}
