package sched

import (
	"container/heap"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
)

// Clone returns a scheduler in the same state that asks another policy, and shares nothing with
// this one but specs, the cluster and the estimator. It copies a few flat arrays for each unfinished
// workflow and each node. Effects that wait for Ready are not copied.
func (s *Scheduler) Clone(p Policy) *Scheduler {
	c := &Scheduler{
		cluster: s.cluster, policy: p, given: s.given, ranker: workflow.NewRanker(s.cluster), links: s.links.Clone(),
		home: s.home, topSpeed: s.topSpeed, nodes: slices.Clone(s.nodes),
		transfers: slices.Clone(s.transfers), freeTransfers: slices.Clone(s.freeTransfers),
		readyCoreS: s.readyCoreS, startable: slices.Clone(s.startable), admitted: s.admitted, active: s.active,
		recent: s.recent, spending: s.spending, firstAt: s.firstAt, seed: s.seed,
		obs: s.obs.Clone(), inbound: make([]inbound, len(s.nodes)), held: make([][]*workflow.Edge, len(s.nodes)),
		estimates: estimates{Estimator: s.estimates.Estimator}, effects: &Effects{}, reported: &Effects{},
	}
	c.spending.paid = slices.Clone(s.spending.paid)
	for i := range c.transfers {
		c.transfers[i].waiters = slices.Clone(c.transfers[i].waiters)
	}
	for w := range s.workflows.All() {
		c.workflows.Put(w.ID, w.clone())
	}
	for i := range c.nodes {
		n := &c.nodes[i]
		n.running = slices.Clone(n.running)
		n.queues = slices.Clone(n.queues)
		for k := range n.queues {
			q := &n.queues[k]
			q.queued = c.cloneList(q.queued)
			q.receiving = c.cloneList(q.receiving)
			q.plan.releases = slices.Clone(q.plan.releases)
		}
	}
	c.parked = c.cloneReady(s.parked)
	c.ready = c.cloneReady(s.ready)
	heap.Init(&c.ready)
	return c
}

func (w *Workflow) clone() *Workflow {
	c := *w
	c.Tasks = slices.Clone(w.Tasks)
	c.sizes = slices.Clone(w.sizes)
	c.constraints = slices.Clone(w.constraints)
	c.files = slices.Clone(w.files)
	c.overLimit = slices.Clone(w.overLimit)
	for i := range c.Tasks {
		t := &c.Tasks[i]
		t.Workflow, t.prev, t.next = &c, nil, nil
	}
	for i := range c.files {
		c.files[i].copies = slices.Clone(c.files[i].copies)
	}
	for i, t := range c.overLimit {
		c.overLimit[i] = &c.Tasks[t.Index]
	}
	return &c
}

// cloneList and cloneReady find this scheduler's own tasks for those of the original.

func (s *Scheduler) cloneList(original taskList) (own taskList) {
	for t := original.first; t != nil; t = t.next {
		own.append(s.Task(t.ID()))
	}
	return own
}

func (s *Scheduler) cloneReady(original []*Task) (own []*Task) {
	for _, t := range original {
		if t.State == Ready { // or else its workflow may be gone
			own = append(own, s.Task(t.ID()))
		}
	}
	return own
}
