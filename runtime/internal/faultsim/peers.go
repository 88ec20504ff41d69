package faultsim

import (
	"encoding/binary"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// port is a machine's way in for other agents.
type port struct {
	off        bool
	firewalled bool
	// troubled says that a pull from it has met a mishap. Only then may its files pass through the gateway.
	troubled bool
}

func drawPort(w *world) port { return port{off: w.chance(0.1), firewalled: w.chance(0.15)} }

// grant is one that an agent honours.
type grant struct {
	*wire.Grant
	endsAt float64
}

func (w *world) newKey() (key wire.PeerKey) {
	w.ids++
	binary.BigEndian.PutUint64(key[:], uint64(w.ids))
	return key
}

func (a *agent) grant(r *wire.Request) *wire.Response {
	m := a.machine
	if !m.blobs.isWhole(r.Grant.Ref) {
		return &wire.Response{Missing: []int{0}}
	}
	if m.port.off {
		m.fail(bestWay, "%s is asked to serve, and has no port", m.spec.Name)
	}
	a.grants[r.Key] = grant{r.Grant, m.now + r.Grant.ForS}
	return &wire.Response{Offer: &wire.Offer{Grant: r.Key, Key: a.key, Addresses: []string{m.spec.Name}}}
}

// pull is one that an agent carries out, a second at a time.
type pull struct {
	*wire.Pull
	receiver *agent
	source   *machine
	endsAt   float64
	pulled   wire.Pulled
	stopped  bool
	done     func(*wire.Response)
}

func (a *agent) pull(r *wire.Pull, done func(*wire.Response)) (stop func(error)) {
	m := a.machine
	p := &pull{Pull: r, receiver: a, source: m.machine(r.Offer.Addresses[0]), endsAt: m.now + r.ForS, done: done}
	if p.source.port.firewalled || !p.isConnected() {
		p.pulled.Unreachable = true
		a.after(2.5, func() { p.fail("no answer") })
	} else {
		a.after(0.01, p.advance)
	}
	return func(error) { p.stopped = true }
}

func (p *pull) isConnected() bool {
	s := p.source
	return s.on && s.agent != nil && s.agent.key == p.Offer.Key && !s.cutOff && !p.receiver.machine.cutOff
}

func (p *pull) isGranted() bool {
	g, found := p.source.agent.grants[p.Offer.Grant]
	return found && g.To == p.receiver.key && p.source.now < g.endsAt
}

func (p *pull) fail(cause string) {
	p.source.port.troubled = true
	p.done(&wire.Response{Error: cause, Transient: true, Pulled: &p.pulled})
}

func (p *pull) advance() {
	m := p.receiver.machine
	wanted := m.blobs.wanted(p.Content.Ref)
	lacks := func(piece blob.Piece) bool { return !p.source.blobs.has[piece.Hash] }
	switch {
	case len(wanted) == 0 || m.now >= p.endsAt:
		p.done(&wire.Response{Complete: len(wanted) == 0, Pulled: &p.pulled})
	case m.diskErr != nil:
		p.done(&wire.Response{Error: m.diskErr.Error(), Trouble: p.receiver.monitor.FailedToStore(m.diskErr), Pulled: &p.pulled})
	case p.stopped || !p.isConnected() || !p.isGranted() || slices.ContainsFunc(wanted, lacks):
		p.fail("the connection is closed")
	case m.storm.raging && m.chance(0.02):
		delete(m.blobs.partials, wanted[0].Blob)
		m.blobs.losses++
		p.pulled.Bytes++
		p.pulled.Damaged = true
		p.fail("its content does not match its hash")
	default:
		p.receive(wanted)
	}
}

func (p *pull) receive(wanted []blob.Piece) {
	m := p.receiver.machine
	bps := min(m.bps(), p.source.bps())
	pieces := blob.Cut(wanted, 0, int64(bps))
	m.blobs.write(&wire.Receive{Content: p.Content, Pieces: pieces})
	p.pulled.Bytes += blob.BytesOf(pieces)
	if bps < fastBps {
		p.pulled.Bps = int64(bps)
	}
	p.receiver.after(float64(blob.BytesOf(pieces))/bps, p.advance)
}

// checkRelay sees each part that goes from one agent to another through the gateway.
func (e *ends) checkRelay() {
	w := e.g.world
	from, to := w.machineOf(e.from), w.machineOf(e.to)
	if from == nil || to == nil || e.content.Ref.Bytes() < wire.SmallBytes {
		return
	}
	if !from.port.off && !from.port.troubled && !from.spec.Relayed && !to.spec.Relayed {
		w.fail(bestWay, "%s can reach %s, and their file passes through the gateway", to.spec.Name, from.spec.Name)
	}
}

func (s *storm) toggleFirewall(m *machine) {
	m.port.firewalled = !m.port.firewalled
	s.say(m.spec.Name, "is behind a firewall: %v", m.port.firewalled)
}
