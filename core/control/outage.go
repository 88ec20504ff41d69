package control

import (
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/sched"
)

// A paid node costs money while there is no gateway to count it. Each checkpoint names those that
// are on, and the next gateway charges for the gap once it learns that one has stayed on.

// NodeOn is a paid node that was on at a checkpoint.
type NodeOn struct {
	Name    string
	Session string  // of its agent
	SinceS  float64 // the local time from which its cost is yet to be counted
}

// outage is the time today for which a node may have been on, uncounted.
type outage struct {
	name, session string
	lengthS       float64
}

// measureOutages is given the first local time after a restart. What was spent on an earlier day no longer matters.
func (d *day) measureOutages(localS float64) {
	midnightS := math.Floor(localS/dayS) * dayS
	for _, on := range d.restored {
		d.outages = append(d.outages, outage{on.Name, on.Session, max(0, localS-max(on.SinceS, midnightS))})
	}
	d.restored = nil
}

func (d *day) outageOf(n *node) int {
	return slices.IndexFunc(d.outages, func(o outage) bool { return o.name == n.spec.Name })
}

// settleOutage charges for a node's outage if it stayed on, and otherwise forgets it.
func (c *Control) settleOutage(now float64, n *node, stayedOn bool) {
	i := c.day.outageOf(n)
	if i < 0 {
		return
	}
	if stayedOn {
		c.tell(now, sched.WasOn{Node: n.index, AwakeS: c.day.outages[i].lengthS})
	}
	c.day.outages = slices.Delete(c.day.outages, i, i+1)
	c.day.outdated = true
}

// heardInSession is told of each new session. A node that falls asleep by itself may have kept its old one while it slept.
func (c *Control) heardInSession(now float64, n *node) {
	i := c.day.outageOf(n)
	sleepsByItself := n.sleeps() && n.spec.Sleep.SleepCommand == ""
	c.settleOutage(now, n, i >= 0 && c.day.outages[i].session == n.session && !sleepsByItself)
	c.day.outdated = c.day.outdated || n.paidAndOn
}

// reviewPaid asks for a checkpoint as soon as a paid node has come on, or has been told to sleep.
func (c *Control) reviewPaid(n *node) {
	paidAndOn := n.spec.PricePerHour > 0 && n.joined && n.session != "" && n.shouldBeHeard()
	c.day.outdated = c.day.outdated || paidAndOn != n.paidAndOn
	n.paidAndOn = paidAndOn
}

// paidNodesOn includes those of which an outage is still in doubt, so that a second restart does not forget it.
func (c *Control) paidNodesOn(now float64) (on []NodeOn) {
	localS := now + c.day.offsetS
	for _, n := range c.nodes {
		i := c.day.outageOf(n)
		switch {
		case !n.joined || n.spec.PricePerHour == 0:
		case i >= 0:
			on = append(on, NodeOn{n.spec.Name, c.day.outages[i].session, localS - c.day.outages[i].lengthS})
		case n.paidAndOn || c.sched.Status(now, n.index).Running > 0:
			on = append(on, NodeOn{n.spec.Name, n.session, localS})
		}
	}
	return on
}
