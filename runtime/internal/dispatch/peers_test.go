package dispatch

import (
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/transfer"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// idleEnds never finish a step through the gateway.
type idleEnds struct{}

func (idleEnds) Ask(func(transfer.Outcome)) (cancel func())                { return func() {} }
func (idleEnds) Move([]blob.Piece, func(transfer.Outcome)) (cancel func()) { return func() {} }

func (r *rig) Ends(*Workflow, wire.Content, string, string) transfer.Ends { return idleEnds{} }

func (r *rig) announce(agent string, key byte, outBps int64) {
	h := &wire.Heartbeat{
		Version: wire.Version, Session: "s", EveryS: heartbeatS, Listening: true, Machine: smallMachine, PeerKey: wire.PeerKey{key}, Serves: true, OutBps: outBps,
	}
	r.do(func() { r.d.Site.Heartbeat(agent, h) })
}

func (r *rig) takeOne(to string) *wire.Request {
	r.Helper()
	taken := r.sent
	r.sent = nil
	if len(taken) != 1 || taken[0].to != to {
		r.Fatalf("it has sent %+v, not one request to %s", taken, to)
	}
	return taken[0].Request
}

// beginPull has box pull a file from pi, and returns the keys of the grant and the pull.
func (r *rig) beginPull() (grant, pull string) {
	r.announce("pi", 1, 0)
	r.announce("box", 2, 0)
	w := r.submit("tasks: [{name: p, run: x, where: {node: pi}, outputs: [f]}, {name: q, run: x, where: {node: box}, after: p}]")
	w.Files = make([]tree.Ref, 1)
	r.respond("pi", r.beginOnPi(), wire.Response{Outputs: []tree.Ref{{Kind: tree.File, Blob: tree.Blob{Hash: tree.Hash{1}, Size: 50_000}}}})
	granting := r.takeOne("pi")
	if granting.Grant.To != (wire.PeerKey{2}) {
		r.Errorf("the grant is %+v", granting.Grant)
	}
	r.respond("pi", granting.Key, wire.Response{Offer: &wire.Offer{Grant: granting.Key, Key: wire.PeerKey{1}}})
	return granting.Key, r.takeOne("box").Key
}

func TestARemovedNodesGrantIsRevoked(t *testing.T) {
	r := newRig(t)
	grant, _ := r.beginPull()
	r.do(func() {
		_, err := r.d.Site.Remove("box", func(error) {})
		r.check(err)
	})
	if got := r.takeOne("pi"); got.Revoke != grant {
		t.Errorf("it has sent %+v", got)
	}
}

func TestTheSchedulerLearnsOfARelayUntilAnAgentRestarts(t *testing.T) {
	r := newRig(t)
	_, pull := r.beginPull()
	r.respond("box", pull, wire.Response{Error: "no answer", Transient: true, Pulled: &wire.Pulled{Unreachable: true}})
	if got := r.d.Site.Cluster().Paths; !slices.Equal(got, []cluster.Path{{From: 1, To: 2, Relayed: true}}) {
		t.Errorf("the paths are %v", got)
	}
	r.announce("pi", 3, 0)
	if r.d.Site.Cluster().IsRelayed(1, 2) {
		t.Error("it is still taken to be relayed")
	}
}

func TestAnAgentThatHasRestartedGetsANewGrant(t *testing.T) {
	r := newRig(t)
	_, pull := r.beginPull()
	r.announce("box", 3, 0)
	r.respond("box", pull, wire.Response{Error: "EOF", Transient: true, Pulled: &wire.Pulled{Unreachable: true}})
	r.takeOne("pi") // which revokes the old one
	r.wait(0.5)
	if got := r.takeOne("pi").Grant; got == nil || got.To != (wire.PeerKey{3}) {
		t.Errorf("it has granted %+v", got)
	}
}

func TestAMeasuredBandwidthReachesTheSchedulerButNotItsNoise(t *testing.T) {
	r := newRig(t)
	for _, step := range [][2]int64{{32_000, 32_000}, {35_000, 32_000}, {90_000, 90_000}, {0, cluster.DefaultBandwidthBps}} {
		r.announce("pi", 1, step[0])
		if got := r.d.Site.Cluster().Nodes[1].OutBps(); got != float64(step[1]) {
			t.Errorf("after %d B/s it has %g", step[0], got)
		}
	}
}
