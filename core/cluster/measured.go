package cluster

// Measured is the bandwidth that files have had from the gateway to a node, and back, or 0 where that is not known.
// It takes the place of a higher one that is stated. For a node in the cloud it is that of its way across the uplink.
type Measured struct{ InBps, OutBps float64 }

// InBps is the bandwidth from the gateway, apart from a stated uplink.
func (n *Node) InBps() float64 { return atMost(n.BandwidthBps, n.Measured.InBps) }

// OutBps is the bandwidth to the gateway, apart from a stated uplink.
func (n *Node) OutBps() float64 { return atMost(n.BandwidthBps, n.Measured.OutBps) }

// LinkBps is the bandwidth of the slower direction.
func (n *Node) LinkBps() float64 { return min(n.InBps(), n.OutBps()) }

func atMost(bps, limitBps float64) float64 {
	if limitBps > 0 && limitBps < bps {
		return limitBps
	}
	return bps
}

// BpsDiffer passes over the noise of measuring, as each change of a cluster costs as much as that has nodes.
func BpsDiffer(a, b float64) bool { return max(a, b) > 1.25*min(a, b) }
