package gateway

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/hub"
	"github.com/verge-runtime/verge/runtime/internal/machine"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// loadNodes sets up the cluster from its file and from the nodes that have joined.
func (g *Gateway) loadNodes() error {
	joined, err := g.store.Nodes()
	if err != nil {
		return err
	}
	tokens, err := g.store.JoinTokens()
	if err != nil {
		return err
	}
	for _, t := range tokens {
		g.tokens.Store(t.ID, t)
		g.expectsAgents = g.expectsAgents || time.Now().Before(t.Expires)
	}
	agents := g.config.Agents
	g.expectsAgents = g.expectsAgents || len(joined) > 0 || len(agents.NATS) > 0
	g.hub = hub.New(hub.Config{
		Listen: agents.Listen, Advertise: agents.Advertise, Servers: agents.NATS, RootsFile: agents.NATSRoots, StateDir: g.folder.State(), Log: g.log(),
	}, hub.Site{Token: g.tokenSecret, Join: g.join, Heard: g.heard, Ended: g.endedOf})
	// The file goes first, so that its nodes keep their order, and again to check it against the others.
	err = g.useFile(0, g.config.Cluster)
	for i := range joined {
		g.enrol(0, &joined[i])
	}
	if err == nil {
		err = g.useFile(0, g.config.Cluster)
	}
	if err == nil && agents.Listen == "" && g.file.Home() < 0 {
		err = errors.New("the cluster has no node that can run tasks: mark this machine's with local: true")
	}
	if err == nil {
		g.reconfigure(0)
	}
	return err
}

func (g *Gateway) enrol(now float64, record *store.Node) *node {
	n := g.nodeFor(now, record.Name)
	n.joined, n.peer, g.byID[record.ID] = record, g.hub.AddPeer(record.ID, record.Secret), n
	n.heardAt, n.absentSince, n.lost = now, now, false
	return n
}

// startHub opens the way for agents. A gateway that has never expected one opens no port for them.
func (g *Gateway) startHub() (wire.Route, error) {
	route, err := g.hub.Start()
	if err == nil {
		g.watching.Do(func() { g.background.Go(g.watch) })
	}
	return route, err
}

// MaxTokenLife is how long a join token may last.
const MaxTokenLife = 366 * 24 * time.Hour

// NewJoinToken returns a token with which any number of nodes may join, until it expires.
func (g *Gateway) NewJoinToken(life time.Duration) (api.JoinToken, error) {
	route, err := g.startHub()
	if err != nil {
		return api.JoinToken{}, err
	}
	t := store.JoinToken{ID: datadir.NewID(), Secret: wire.NewSecret(), Expires: time.Now().Add(life)}
	if err := g.store.Try(func(tx *store.Tx) error { return tx.AddJoinToken(&t) }); err != nil {
		return api.JoinToken{}, store.AsDiskFull(err)
	}
	g.tokens.Store(t.ID, t)
	if route.Fingerprint == "" {
		route.Issued = time.Now().UTC().Truncate(time.Second)
	}
	credential := wire.Credential{Route: route, ID: t.ID, Secret: t.Secret}
	return api.JoinToken{Token: credential.Token(), Addresses: route.Addresses, ExpiresAt: t.Expires.UTC()}, nil
}

// NATSConfig returns what the servers of an outside NATS cluster must have in their configuration.
func (g *Gateway) NATSConfig() (api.NATSConfig, error) {
	config, err := g.hub.ServerConfig()
	return api.NATSConfig{Config: config}, err
}

func (g *Gateway) tokenSecret(id string) wire.Secret {
	if found, known := g.tokens.Load(id); known && time.Now().Before(found.(store.JoinToken).Expires) {
		return found.(store.JoinToken).Secret
	}
	return nil
}

func vetMachine(name string, m *machine.Description) error {
	const maxTextBytes, maxLabels, maxCores = 200, 100, 1 << 20
	bad := func(text string) bool {
		return len(text) > maxTextBytes || strings.ContainsFunc(text, unicode.IsControl)
	}
	for key, value := range m.Labels {
		if bad(key) || bad(value) || len(m.Labels) > maxLabels {
			return fmt.Errorf("it may have %d labels, with keys and values of up to %d bytes and no control characters", maxLabels, maxTextBytes)
		}
	}
	if bad(name) || name != strings.TrimSpace(name) || m.Cores > maxCores {
		return fmt.Errorf("its name must have up to %d bytes and no control characters, and its cores be at most %d", maxTextBytes, maxCores)
	}
	n := m.Node(name)
	return n.Validate()
}

// join returns a node's id once it is on the disk.
func (g *Gateway) join(tokenID string, j *wire.Join, secret wire.Secret) (id string, err error) {
	if err := vetMachine(j.Name, &j.Machine); err != nil {
		return "", err
	}
	outcome := make(chan error, 1)
	g.event(func(now float64) {
		n := g.named[j.Name]
		switch {
		case n != nil && n.Local:
			err = fmt.Errorf("%s is the name of the gateway's own node; give another with --name", j.Name)
		case n != nil && n.joined != nil && !hmac.Equal(n.joined.Secret, secret):
			err = fmt.Errorf("a node named %s has already joined; give another name with --name, or remove that one first", j.Name)
		case n == nil && len(g.byID)+len(g.file.Nodes) >= cluster.MaxNodes:
			err = fmt.Errorf("the cluster is at its limit of %d nodes", cluster.MaxNodes)
		case n == nil || n.joined == nil:
			n = g.enrol(now, &store.Node{Name: j.Name, ID: datadir.NewID(), TokenID: tokenID, Secret: secret, Machine: j.Machine})
			n.enter(now, awake)
			n.sleepAfter = now + g.leaseS()/4 // so that it is not put to sleep before it has its answer
			g.reconfigure(now)
			g.log().Info("node joined", "node", j.Name)
		}
		if err == nil {
			id = n.joined.ID
			g.saveNode(n, func(err error) { outcome <- err })
		}
	})
	if err != nil {
		return "", err
	}
	return id, await(g.lifetime, outcome)
}

// changeNode applies a change to a node that has joined, and returns once that is on the disk.
func (g *Gateway) changeNode(ctx context.Context, name string, change func(now float64, n *node, after func(error))) (api.Nodes, error) {
	outcome := make(chan error, 1)
	g.event(func(now float64) {
		switch n := g.named[name]; {
		case n == nil || n.Removed:
			outcome <- refusal.NotFound.Errorf("there is no node %q", name)
		case n.joined == nil:
			outcome <- refusal.Conflict.Errorf("node %s has no agent; change it in the cluster file, and reload that", name)
		default:
			change(now, n, func(err error) { outcome <- err })
		}
	})
	if err := await(ctx, outcome); err != nil {
		return api.Nodes{}, err
	}
	return g.Nodes(), nil
}

// Drain has a node finish its running tasks and take no more.
func (g *Gateway) Drain(ctx context.Context, name string) (api.Nodes, error) {
	return g.setDrained(ctx, name, true)
}

// Resume undoes Drain.
func (g *Gateway) Resume(ctx context.Context, name string) (api.Nodes, error) {
	return g.setDrained(ctx, name, false)
}

func (g *Gateway) setDrained(ctx context.Context, name string, drained bool) (api.Nodes, error) {
	return g.changeNode(ctx, name, func(now float64, n *node, after func(error)) {
		n.joined.Drained, n.wakeAfter = drained, 0
		g.saveNode(n, after)
		g.review(now, n)
	})
}

// Remove revokes a node's credential, and the token that it joined with. What it held is placed again.
func (g *Gateway) Remove(ctx context.Context, name string) (api.Nodes, error) {
	return g.changeNode(ctx, name, func(now float64, n *node, after func(error)) {
		record, peer := n.joined, n.peer
		g.log().Info("node removed", "node", name)
		g.tokens.Delete(record.TokenID)
		delete(g.byID, record.ID)
		n.joined, n.present, n.fault, n.power = nil, false, "", power{}
		g.reconfigure(now)
		g.lose(now, n)
		g.store.Record(func(tx *store.Tx) error { return tx.RemoveNode(record) }, func(err error) {
			go func() {
				peer.Revoke()
				after(err)
			}()
		})
	})
}

func (g *Gateway) endedOf(ids []string) []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(ids, func(id string) bool { return g.submissions[id] != nil || g.retention.MayBeRetried(id) })
}
