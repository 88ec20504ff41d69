package hub

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

const account = "VERGE"

// admittedFor is how long an outside server keeps an agent before it asks the gateway again.
const admittedFor = time.Hour

// issuer returns the key with which the gateway vouches for agents. It also gives the gateway's own password.
func issuer(stateDir string) (key nkeys.KeyPair, password string, err error) {
	path := filepath.Join(stateDir, "nats.seed")
	seed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if key, err = nkeys.CreateAccount(); err == nil {
			seed, _ = key.Seed() // a new key has one
			err = durable.WriteFile(path, seed, 0o600)
		}
	}
	if err == nil {
		key, err = nkeys.FromSeed(seed)
	}
	return key, wire.Secret(seed).Password(), err
}

// ServerConfig returns what each outside server's configuration must include.
func (h *Hub) ServerConfig() (string, error) {
	h.starting.Lock()
	defer h.starting.Unlock()
	key, password, err := issuer(h.StateDir)
	if err != nil {
		return "", err
	}
	public, err := key.PublicKey()
	return fmt.Sprintf(`accounts {
  %[1]s {jetstream: enabled, users: [{user: %[2]q, password: %[3]q}]}
}
authorization {
  timeout: 10
  auth_callout {issuer: %[4]q, account: %[1]s, auth_users: [%[2]q], allowed_accounts: [%[1]s]}
}
`, account, gatewayUser, password, public), err
}

// dial connects to an outside cluster, in the background if that is not yet to be had.
func (h *Hub) dial(options ...nats.Option) (*wire.Route, *nats.Conn, error) {
	own := wire.Route{Issued: time.Now()}
	for _, url := range h.Servers {
		address := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(url, "nats://"), "tls://"), "/")
		if strings.ContainsAny(address, "@/") {
			return nil, nil, errors.New("give each server as tls://host:port, with no user: verge nodes nats-config prints the gateway's")
		}
		own.Addresses = append(own.Addresses, WithPort(address, nats.DefaultPort))
	}
	key, password, err := issuer(h.StateDir)
	if err == nil && h.RootsFile != "" {
		if own.Roots, err = os.ReadFile(h.RootsFile); err == nil && !x509.NewCertPool().AppendCertsFromPEM(own.Roots) {
			err = fmt.Errorf("%s holds no certificate", h.RootsFile)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	var lastError string
	conn, err := own.Connect(append(options, nats.UserInfo(gatewayUser, password), nats.RetryOnFailedConnect(true),
		nats.DisconnectErrHandler(func(c *nats.Conn, err error) {
			if !c.IsClosed() {
				h.Log.Warn("cut off from NATS", "error", err)
			}
		}),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			if lastError == "" {
				lastError = err.Error()
				h.Log.Warn("cannot reach NATS; trying again", "error", err)
			}
		}))...)
	if err != nil {
		return nil, nil, err
	}
	_, err = conn.Subscribe(server.AuthCalloutSubject, func(m *nats.Msg) {
		if answer, err := h.vouch(key, string(m.Data)); err == nil {
			_ = m.Respond([]byte(answer)) // the agent tries again
		}
	})
	route := own
	if len(h.Advertise) > 0 {
		route.Addresses = h.addresses("", nats.DefaultPort)
	}
	return &route, conn, err
}

// vouch answers a server that asks whether to let a client in.
func (h *Hub) vouch(key nkeys.KeyPair, question string) (string, error) {
	request, err := jwt.DecodeAuthorizationRequestClaims(question)
	if err != nil {
		return "", err
	}
	answer, user := jwt.NewAuthorizationResponseClaims(request.UserNkey), jwt.NewUserClaims(request.UserNkey)
	if answer == nil || user == nil {
		return "", errors.New("the request names no user")
	}
	var admitted bool
	user.Name, user.Audience, user.Expires = request.ConnectOptions.Username, account, time.Now().Add(admittedFor).Unix()
	if user.Permissions, admitted = h.rights(user.Name, request.ConnectOptions.Password); !admitted {
		answer.Error = "the gateway does not know this node"
	} else if answer.Jwt, err = user.Encode(key); err != nil {
		return "", err
	}
	answer.Audience = request.Server.ID
	return answer.Encode(key)
}
