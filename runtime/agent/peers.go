package agent

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/direct"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// NoPeers is the Config.Peers of an agent that opens no port.
const NoPeers = "off"

// peers is an agent's dealings with other agents.
type peers struct {
	agent    *agent
	identity *direct.Identity
	source   *direct.Source // nil if it has no port
	listener net.Listener
}

// listenForPeers fails only for an address that was asked for. Without a port, files go through the gateway.
func listenForPeers(a *agent) (*peers, error) {
	for _, address := range a.Advertise {
		if err := direct.CheckAdvertised(address); err != nil {
			return nil, fmt.Errorf("--advertise: %w", err)
		}
	}
	p := &peers{agent: a, identity: direct.NewIdentity()}
	if a.Peers == NoPeers {
		return p, nil
	}
	listener, err := direct.Listen(a.Peers)
	if err != nil && a.Peers != "" {
		return nil, fmt.Errorf("listening for other agents: %w; give --peers another HOST:PORT, or off", err)
	}
	if err != nil {
		a.Log.Warn("cannot listen for other agents, so its files go through the gateway", "error", err)
		return p, nil
	}
	a.Log.Info("listening for other agents", "address", listener.Addr())
	p.listener, p.source = listener, direct.NewSource(p.identity, a.files.blobs, listener, a.Advertise)
	go p.source.Serve()
	return p, nil
}

func (p *peers) close() {
	if p.listener != nil {
		_ = p.listener.Close() // nothing more can be done
	}
}

func (p *peers) grant(request *wire.Request) *wire.Response {
	if p.source == nil {
		return &wire.Response{Error: "it has no port for other agents"}
	}
	offer, err := p.source.Grant(p.agent.talking, request.Key, request.Grant)
	switch {
	case errors.Is(err, blob.ErrMissing):
		return &wire.Response{Missing: []int{0}}
	case err != nil:
		return failure(err, false)
	}
	return &wire.Response{Offer: offer}
}

func (p *peers) revoke(grant string) *wire.Response {
	if p.source != nil {
		p.source.Revoke(grant)
	}
	return &wire.Response{}
}

func (p *peers) pull(ctx context.Context, request *wire.Request) *wire.Response {
	a, content := p.agent, request.Pull.Content
	a.files.expect(request.Workflow, content)
	receiver := direct.Receiver{
		Identity: p.identity, Blobs: a.files.blobs, Refuse: a.failureToStore,
		Wanted: func() ([]blob.Piece, error) { return a.wanted(ctx, content.Ref) },
	}
	return receiver.Pull(ctx, request.Pull)
}
