package sched

import "slices"

// Constraints keep a task off some of the nodes that it fits. The driver learns them as work goes on.
type Constraints struct {
	Interpreter string   // that a node must not be known to lack
	Avoid       []string // names of nodes; it is never changed in place
	Postponed   []string // likewise, but only for a while
}

// Constraints returns the last that the task was given.
func (t *Task) Constraints() Constraints {
	if t.Workflow.constraints == nil {
		return Constraints{}
	}
	return t.Workflow.constraints[t.Index]
}

// Allows reports whether a node meets some constraints.
func (s *Scheduler) Allows(node int, c Constraints) bool { return s.nodes[node].allows(c) }

func (n *node) allows(c Constraints) bool {
	return !slices.Contains(n.lacking, c.Interpreter) && !slices.Contains(c.Avoid, n.spec.Name) && !slices.Contains(c.Postponed, n.spec.Name)
}

func (s *Scheduler) constrain(t *Task, c Constraints) {
	w := t.Workflow
	if w.constraints == nil {
		w.constraints = make([]Constraints, len(w.Tasks))
	}
	w.constraints[t.Index] = c
	if t.Parked() {
		s.unpark()
	}
}

func (s *Scheduler) setLacking(now float64, n *node, interpreters []string) {
	n.lacking = interpreters
	for _, t := range n.waiting() {
		if !n.allows(t.Constraints()) {
			s.unplace(now, t)
			s.makeReady(t)
		}
	}
	s.unpark()
}
