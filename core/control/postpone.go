package control

import (
	"slices"

	"github.com/verge-runtime/verge/core/sched"
)

// postponement keeps one task off one machine for a while. It goes elsewhere meanwhile, or is parked.
type postponement struct {
	run         *run
	task, place int
	reason      string // completes "the node is"
	until       float64

	// With forRoom it ends early, once the machine has clearly more than hadBytes free.
	forRoom  bool
	hadBytes int64
}

// postpone ends a task's present attempt, which uses up no retry.
func (c *Control) postpone(now float64, p postponement, cause string) {
	t := &p.run.Tasks[p.task]
	p.place = c.placeOf(t.Node)
	constraints := t.Constraints()
	constraints.Postponed = slices.Clone(constraints.Postponed)
	for _, n := range c.nodes {
		if c.placeOf(n.index) == p.place {
			constraints.Postponed = append(constraints.Postponed, n.spec.Name)
		}
	}
	c.postponements = append(c.postponements, p)
	c.timers.set(timer{at: p.until, kind: postponementTimer, run: p.run})
	c.tell(now, sched.Constrain{Task: t.ID(), Constraints: constraints})
	if p.run.attempts[p.task].phase < begun { // or else interrupt says so
		c.noteTask(p.run, p.task, "attempt put off", cause)
	}
	c.interrupt(now, p.run, p.task, cause)
}

func (c *Control) reviewPostponements(now float64) {
	all := c.postponements
	c.postponements = nil
	for _, p := range all {
		switch {
		case !p.run.isActive():
		case now >= p.until || p.forRoom && isRoomier(c.healthOf(p.place).FreeBytes, p.hadBytes):
			c.endPostponement(now, p)
		default:
			c.postponements = append(c.postponements, p)
		}
	}
}

func (c *Control) healthOf(place int) Health {
	if place == Gateway {
		return c.gatewayHealth
	}
	return c.nodes[place].health
}

func (c *Control) endPostponement(now float64, p postponement) {
	t := &p.run.Tasks[p.task]
	constraints := t.Constraints()
	postponed := constraints.Postponed
	constraints.Postponed = nil
	for _, n := range c.nodes {
		if c.placeOf(n.index) != p.place && slices.Contains(postponed, n.spec.Name) {
			constraints.Postponed = append(constraints.Postponed, n.spec.Name)
		}
	}
	c.tell(now, sched.Constrain{Task: t.ID(), Constraints: constraints})
}

// whyPostponed is empty if a task is not kept off a node.
func (c *Control) whyPostponed(t *sched.Task, node int) string {
	for _, p := range c.postponements {
		if p.run.ID == t.Workflow.ID && p.task == t.Index && p.place == c.placeOf(node) {
			return p.reason
		}
	}
	return ""
}
