package dispatch

import (
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// takeBandwidth passes on what an agent has measured of its link.
func (s *Site) takeBandwidth(n *node, h *wire.Heartbeat) {
	measured := cluster.Measured{InBps: float64(max(h.InBps, 0)), OutBps: float64(max(h.OutBps, 0))}
	if differs(measured.InBps, n.measured.InBps) || differs(measured.OutBps, n.measured.OutBps) {
		n.measured = measured
		s.reconfigure()
	}
}

// differs passes over the noise of measuring, as each change of the cluster costs as much as that has nodes.
func differs(aBps, bBps float64) bool { return max(aBps, bBps) > 1.25*min(aBps, bBps) }
