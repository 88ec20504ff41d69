package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/internal/transfer"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

const (
	// pullS is the length of a turn, after which the gateway hears how far a file has come.
	pullS = 20
	// grantS is how long a source that hears no more of the gateway serves a node, which may have been removed since.
	grantS = 3 * pullS
)

// peering is what an agent says of its dealings with others.
type peering struct {
	key    wire.PeerKey
	serves bool
}

// takePeering tries the direct ways anew for an agent that has restarted, as it may have been set up otherwise.
func (s *Site) takePeering(n *node, h *wire.Heartbeat) {
	before := n.peering
	if before != nil && *before == (peering{h.PeerKey, h.Serves}) {
		return
	}
	n.peering = &peering{h.PeerKey, h.Serves}
	s.d.copier.Forget(n.index)
	if n.spec.DialsOnly == h.Serves {
		s.reconfigure()
	}
}

// peerKey is zero for a node whose agent has not been heard.
func (n *node) peerKey() wire.PeerKey { return cmp.Or(n.peering, &peering{}).key }

// peers implements transfer.Peers with calls to two agents.
type peers struct {
	d        *Dispatcher
	workflow string
	content  wire.Content
	from, to *node
}

// peersOf returns nil unless both places have agents.
func (d *Dispatcher) peersOf(w *Workflow, content wire.Content, from, to int) transfer.Peers {
	if d.Site.agentID(from) == "" || d.Site.agentID(to) == "" {
		return nil
	}
	return &peers{d: d, workflow: w.ID, content: content, from: d.Site.nodes[from], to: d.Site.nodes[to]}
}

// turn is one grant, and the pull that uses it.
type turn struct {
	*peers
	id      string // of the grant
	grant   wire.Grant
	offer   wire.Offer
	beganAt float64
	pending *call
	done    func(transfer.Outcome)
}

func (p *peers) Pull(recheck bool, done func(transfer.Outcome)) (cancel func()) {
	t := &turn{peers: p, id: p.d.host.NewID(), beganAt: p.d.now, done: done}
	t.grant = wire.Grant{Ref: p.content.Ref, To: p.to.peerKey(), ForS: grantS, Recheck: recheck}
	t.pending = p.from.calls.begin(wire.Request{Key: t.id, Workflow: p.workflow, Grant: &t.grant}, t.granted)
	return func() {
		t.pending.end()
		t.revoke()
	}
}

func (t *turn) granted(r *wire.Response) {
	if r.Offer == nil {
		t.done(transfer.Outcome{Err: grantError(r)})
		return
	}
	t.offer = *r.Offer
	pull := &wire.Pull{Content: t.content, Offer: t.offer, ForS: pullS}
	t.pending = t.to.calls.begin(wire.Request{Key: t.d.host.NewID(), Workflow: t.workflow, Pull: pull}, t.pulled)
}

func (t *turn) pulled(r *wire.Response) {
	pulled := *cmp.Or(r.Pulled, &wire.Pulled{})
	if pulled.Bytes == 0 { // or else the grant has been used up
		t.revoke()
	}
	// A source hangs up on a grant that has lapsed, as a firewall would.
	hasLapsed := t.from.peerKey() != t.offer.Key || t.to.peerKey() != t.grant.To || t.d.now-t.beganAt > grantS
	pulled.Unreachable = pulled.Unreachable && !hasLapsed
	r.Missing = nil // only the source can say what it lacks
	t.done(transfer.Outcome{Complete: r.Complete, Pulled: pulled, Err: r.Err()})
}

func (t *turn) revoke() {
	t.from.calls.begin(wire.Request{Key: t.d.host.NewID(), Workflow: t.workflow, Revoke: t.id}, func(*wire.Response) {})
}

// grantError is final only if the source lacks the content, as the way through the gateway may still work.
func grantError(r *wire.Response) error {
	if errors.Is(r.Err(), fs.ErrNotExist) {
		return fs.ErrNotExist
	}
	return fmt.Errorf("the source has offered nothing: %s", r.Error)
}

// copierHost is the dispatcher as its copier's transfer.Host.
type copierHost Dispatcher

func (h *copierHost) Now() float64 { return h.now }

func (h *copierHost) Ended(id control.CopyID, err error) { (*Dispatcher)(h).copyEnded(id, err) }

func (h *copierHost) PathsChanged() { h.Site.reconfigure() }

func (h *copierHost) Unreachable(r transfer.Route, cause error) {
	const maxErrorBytes = 1000
	h.config.Log.Info("a node cannot fetch from another, so their files go through the gateway",
		"node", h.Site.nodes[r.To].name, "from", h.Site.nodes[r.From].name, "error", fmt.Sprintf("%.*s", maxErrorBytes, textOf(cause)))
}

// Traffic counts the bytes of files since the gateway started.
func (s *Site) Traffic() transfer.Traffic { return s.d.copier.Traffic() }
