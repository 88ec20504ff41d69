package gateway

import (
	"slices"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// event reports something to the scheduler, and carries out all that follows from it.
func (g *Gateway) event(report func(now float64)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	report(now)
	for more := true; more; {
		g.decisions = g.decisions[:0]
		effects, err := g.sched.Step(now)
		if err != nil {
			panic(err) // the slot always gives an eligible node
		}
		g.apply(effects)
		// Every node is on this machine, so it is awake and has every file.
		for _, w := range effects.Wakes {
			g.sched.Woke(w.Node)
		}
		for _, x := range effects.Transfers {
			g.sched.Arrived(now, x)
		}
		more = len(effects.Wakes)+len(effects.Transfers) > 0
	}
}

// slotPolicy is the gateway as the scheduler's policy.
type slotPolicy Gateway

func (p *slotPolicy) Place(o *observation.Observation) (int, error) {
	g := (*Gateway)(p)
	g.slot.Sample(o)
	d := g.decide(o)
	g.decisions = append(g.decisions, d.By)
	return d.Node, nil
}

const keptAttempts = 20

func (g *Gateway) apply(e *sched.Effects) {
	for i, t := range e.Placed {
		s := g.scheduled[t.Workflow]
		status := &s.tasks[t.Index]
		if status.Error != "" {
			// A new slice, as records that are still queued share the old one.
			status.Earlier = append(slices.Clone(status.Earlier[max(0, len(status.Earlier)-keptAttempts+1):]), status.Attempt)
		}
		status.State = api.Queued
		status.Attempt = api.Attempt{Node: g.config.Cluster.Nodes[t.Node].Name, Policy: g.decisions[i].Name, PolicyVersion: g.decisions[i].Version, EstimateS: t.RunS}
		if t.State != sched.Running { // or else its start, a moment from now, records it
			g.save(s, t.Index, nil)
		}
	}
	for _, t := range e.Started {
		if !g.draining {
			g.launch(g.scheduled[t.Workflow], t)
		}
	}
	for _, t := range e.Skipped {
		g.skip(g.scheduled[t.Workflow], t.Index)
	}
	for _, w := range e.Ended {
		g.conclude(g.scheduled[w])
		delete(g.scheduled, w)
	}
}

// save queues a task's present state for the record.
func (g *Gateway) save(s *submission, task int, after func(error)) {
	status := s.tasks[task]
	g.store.Record(func(tx *store.Tx) error { return tx.SaveTask(s.Seq, task, &status) }, after)
}

func (g *Gateway) skip(s *submission, task int) {
	if status := &s.tasks[task]; !status.State.Ended() {
		if status.State = api.Skipped; s.Cancelling {
			status.State = api.Cancelled
		}
		g.save(s, task, nil)
	}
}

// admit hands a stored workflow to the scheduler, with the tasks that have already ended.
func (g *Gateway) admit(now, submittedAt float64, s *submission) {
	var err error
	if s.run, err = g.sched.Submit(now, s.spec, submittedAt, s.DeadlineS); err != nil {
		panic(err) // it fits the local nodes, so it fits the cluster
	}
	g.scheduled[s.run] = s
	for _, i := range s.spec.Order() {
		if state := s.tasks[i].State; state == api.Succeeded || state == api.Failed {
			g.sched.Restore(now, &s.run.Tasks[i], g.nodeNamed(s.tasks[i].Node), state == api.Succeeded)
		}
	}
	if s.Cancelling {
		g.sched.Cancel(now, s.run)
	}
}

// nodeNamed takes the first local node for one that has left the cluster.
func (g *Gateway) nodeNamed(name string) int {
	c := g.config.Cluster
	if i := slices.IndexFunc(c.Nodes, func(n cluster.Node) bool { return n.Name == name }); i >= 0 {
		return i
	}
	return c.Home()
}
