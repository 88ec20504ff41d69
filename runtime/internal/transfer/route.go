package transfer

import (
	"math"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/internal/blob"
)

// Route names the two places of a copy. NATS is taken to be at the edge, with the gateway.
type Route struct{ From, To int }

// route is what has been learned of one.
type route struct {
	Route
	path        path
	provenBytes int64 // the largest part that is likely to cross soon
}

// A cut costs the part that was crossing, so parts begin small, and grow only while they cross soon.
const (
	firstPartBytes = 128 << 10
	leastPartBytes = 8 << 10
	partS          = 2
)

// partBytes is the size of the next part, where the slowest link has some bandwidth.
func (r *route) partBytes(bps float64) int64 {
	return int64(min(float64(max(r.provenBytes, firstPartBytes)), max(partS*bps, leastPartBytes)))
}

func (r *route) crossed(bytes int64, tookS float64) {
	if tookS < 2*partS {
		r.provenBytes = min(max(r.provenBytes, 2*bytes), blob.MaxPartBytes)
	}
}

// slowestLink is where a route's parts wait for their turn. They hold no place on the others, so a slow
// node keeps nobody else from those.
func (r Route) slowestLink(c *cluster.Cluster) (slowest linkKey, bps float64) {
	bps = math.Inf(1)
	if r.To != control.Gateway {
		slowest, bps = nodeLink(c, r.To, intoNode, c.Nodes[r.To].InBps())
	}
	if r.From != control.Gateway {
		out, outBps := nodeLink(c, r.From, outOfNode, c.Nodes[r.From].OutBps())
		if outBps < bps {
			return out, outBps
		}
	}
	return slowest, bps
}

// nodeLink is the uplink for a node in the cloud, unless that node is much slower still.
func nodeLink(c *cluster.Cluster, node int, kind linkKind, bps float64) (linkKey, float64) {
	const muchSlower = 4
	if c.Nodes[node].Tier == cluster.Cloud && c.UplinkBps > 0 && muchSlower*bps > c.UplinkBps {
		return linkKey{kind: kind, node: theUplink}, min(bps, c.UplinkBps)
	}
	return linkKey{kind: kind, node: node}, bps
}
