package faultsim

import "github.com/verge-runtime/verge/runtime/internal/transfer"

// network joins the gateway to each machine.
type network struct {
	*world
	// The shares of messages that are lost, come late, and come twice.
	loss, lateness, repetition float64
}

// carry takes a message between the gateway and a machine, in either direction.
func (n *network) carry(m *machine, d transfer.Direction, deliver func()) {
	if m.cutOff || n.chance(n.loss) {
		return
	}
	n.after(m.queueS(d)+n.delayS(), deliver)
	if n.chance(n.repetition) {
		n.after(n.delayS()+pick(n.world, 0, n.between(0, 5)), deliver)
	}
}

func (n *network) delayS() float64 {
	if n.chance(n.lateness) {
		return n.between(0.5, 2*n.site.leaseS)
	}
	return n.between(0.001, 0.05)
}

// toGateway delivers to whichever gateway runs when the message arrives, if that listens.
func (n *network) toGateway(from *machine, deliver func(*gateway)) {
	n.carry(from, transfer.ToGateway, func() {
		if g := n.gateway; g != nil && g.listening {
			g.do(func() { deliver(g) })
		}
	})
}

// toAgent delivers to whichever agent runs on the machine when the message arrives.
func (n *network) toAgent(to *machine, deliver func(*agent)) {
	n.carry(to, transfer.FromGateway, func() {
		if a := to.agent; a != nil && to.on {
			a.run(func() { deliver(a) })
		}
	})
}
