package gateway

import (
	"slices"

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
		more = g.apply(now, effects)
		for _, n := range g.sleepers {
			was := n.available
			g.tend(now, n)
			more = more || n.available != was
		}
	}
}

// slotPolicy is the gateway as the scheduler's policy.
type slotPolicy Gateway

func (p *slotPolicy) Place(o *observation.Observation) (int, error) {
	g := (*Gateway)(p)
	d := g.Rollout.Decide(o)
	g.decisions = append(g.decisions, d.By)
	g.sched.Decided(o, d.Node, d.By.Name, d.By.Version)
	g.explain(o, &d)
	return d.Node, nil
}

const keptAttempts = 20

// apply reports whether it has told the scheduler anything in turn.
func (g *Gateway) apply(now float64, e *sched.Effects) (more bool) {
	for i, t := range e.Placed {
		s := g.scheduled[t.Workflow]
		status := &s.tasks[t.Index]
		if status.Error != "" {
			// A new slice, as records that are still queued share the old one.
			status.Earlier = append(slices.Clone(status.Earlier[max(0, len(status.Earlier)-keptAttempts+1):]), status.Attempt)
		}
		status.State = api.Queued
		status.Attempt = store.Attempt{Node: g.nodes[t.Node].Name, Policy: g.decisions[i].Name, PolicyVersion: g.decisions[i].Version, EstimateS: t.RunS}
		if t.State != sched.Running { // or else its start, a moment from now, records it
			g.save(s, t.Index, nil)
		}
	}
	for _, w := range e.Wakes {
		if g.nodes[w.Node].isReady() {
			g.sched.Woke(w.Node)
			more = true
		}
	}
	for _, x := range e.Transfers {
		if !g.send(x) {
			g.sched.Arrived(now, x)
			more = true
		}
	}
	for _, t := range e.Started {
		if !g.draining {
			g.launch(g.scheduled[t.Workflow], t)
		}
	}
	for _, t := range e.Parked {
		more = g.parked(now, g.scheduled[t.Workflow], t) || more
	}
	for _, t := range e.Skipped {
		if s := g.scheduled[t.Workflow]; s != nil { // or else it has been withdrawn
			g.skip(s, t.Index)
		}
	}
	for _, w := range e.Ended {
		g.conclude(now, g.scheduled[w])
		delete(g.scheduled, w)
	}
	return more
}

// send begins a transfer, and reports whether there is anything to wait for. On the ideal
// network, where a transfer is of no one file, an attempt fetches its own inputs.
func (g *Gateway) send(x *sched.Transfer) bool {
	s, to := g.scheduled[x.Workflow], g.nodes[x.To]
	if s == nil || x.File < 0 {
		return false
	} else if to.Local {
		to = nil
	}
	f := g.fetch(s, x.File, to)
	if f != nil {
		f.arrivals = append(f.arrivals, x)
	}
	return f != nil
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
