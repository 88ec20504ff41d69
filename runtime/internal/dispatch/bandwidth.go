package dispatch

import (
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// takeBandwidth passes on what an agent has measured of its link.
func (s *Site) takeBandwidth(n *node, h *wire.Heartbeat) {
	measured := cluster.Measured{InBps: float64(max(h.InBps, 0)), OutBps: float64(max(h.OutBps, 0))}
	if cluster.BpsDiffer(measured.InBps, n.measured.InBps) || cluster.BpsDiffer(measured.OutBps, n.measured.OutBps) {
		n.measured = measured
		s.reconfigure()
	}
}
