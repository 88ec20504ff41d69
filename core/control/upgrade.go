package control

import "fmt"

// An agent of another release can be heard, and no more. Its tasks run on, and it keeps their results
// and its files. So it is not lost: once either side is upgraded, the rules for a restart settle all that.

// awaitsUpgrade reports whether a node is heard, from an agent that the gateway cannot talk to.
func (n *node) awaitsUpgrade() bool { return n.heard && n.incompatible }

// heardIncompatible renews the node's lease. One that the gateway can put to sleep stays awake while it holds work.
func (c *Control) heardIncompatible(now float64, n *node) {
	n.renewedAt = now
	held := c.sched.Status(now, n.index).Held
	switch {
	case !n.sleeps():
	case held && n.phase == waking:
		n.since, n.commandedAt, n.mustWake = now, now, false
	case !held && (n.phase == waking || n.phase == unknown):
		n.enter(now, asleep)
		n.owesSleep, n.sleepAfter = true, now+c.leaseS
	}
	c.review(now, n)
}

// awaitedUpgrade says which of a workflow's tasks or files is held up by an agent that awaits its upgrade, if any is.
func (c *Control) awaitedUpgrade(w *run) string {
	for _, n := range c.nodes {
		if !n.awaitsUpgrade() {
			continue
		}
		subject := ""
		for i := range w.files {
			for _, cp := range w.files[i].copies {
				if cp.id != 0 && cp.from == n.index {
					subject = fmt.Sprintf("file %q", w.Spec.Files[i].Name)
				}
			}
		}
		w.eachAttemptOn(n, func(task int) { subject = fmt.Sprintf("the result of task %q", w.Spec.Tasks[task].Name) })
		if subject != "" {
			return fmt.Sprintf("it waits for %s from %s: %s", subject, n.spec.Name, n.fault)
		}
	}
	return ""
}
