// Package sched is the scheduler: a state machine with no clock, I/O, goroutine
// or randomness of its own. A driver reports events, each with its time, then
// calls Step and carries out the effects. The simulator, the trainer and the
// gateway all drive this code, so a policy meets in service what it trained on.
//
// Submit and Finished are Algorithm 1 of the scheduling paper; Step is
// Algorithm 3. Times are seconds on any clock that never goes back.
package sched

import (
	"fmt"
	"math"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/workflow"
)

// Policy chooses a node for a task.
type Policy interface {
	// Place returns the index of an eligible node; there is always one. It must
	// neither change nor keep the observation.
	Place(o *observation.Observation) (int, error)
}

// Effects is what a driver has to carry out or record.
type Effects struct {
	Placed    []*Task     // in the order in which the policy was asked
	Wakes     []Wake      // report each with Woke
	Transfers []*Transfer // report each with Arrived
	Started   []*Task     // report each with Finished or Failed
	Skipped   []*Task     // will never run
	Ended     []*Workflow
}

// Wake asks for a sleeping node.
type Wake struct {
	Node    int
	ReadyAt float64 // by the model
}

// Scheduler holds the unfinished workflows of one cluster. It is not safe for
// concurrent use.
type Scheduler struct {
	cluster  *cluster.Cluster
	policy   Policy
	ranker   *workflow.Ranker
	links    *cluster.Links
	home     int
	topSpeed float64
	nodes    []node

	ready      taskHeap
	readyCoreS float64
	parked     []*Task // ready, but every node that they fit is unavailable
	startable  []int   // nodes whose queue or free cores have changed
	submitted  int
	active     int
	recent     recent
	firstAt    float64

	seed      uint64
	obs       *observation.Observation
	inbound   []inbound
	estimates estimates
	senders   []int
	held      [][]*workflow.Edge // by sender: the edges of the task being observed
	effects   *Effects
	reported  *Effects
}

// New returns a scheduler for a valid cluster. The seed sets the seeds of the
// observations.
func New(c *cluster.Cluster, p Policy, seed uint64) *Scheduler {
	n := len(c.Nodes)
	s := &Scheduler{
		cluster: c, policy: p, seed: seed,
		ranker: workflow.NewRanker(c), links: cluster.NewLinks(c), home: c.Home(),
		nodes: make([]node, n), inbound: make([]inbound, n), held: make([][]*workflow.Edge, n),
		obs: newObservation(c), effects: &Effects{}, reported: &Effects{},
	}
	for i := range s.nodes {
		outputBps := c.Nodes[i].BandwidthBps
		if i == s.home {
			outputBps = math.Inf(1)
		} else if s.home >= 0 {
			outputBps = s.links.Bps(i, s.home)
		}
		s.nodes[i] = newNode(&c.Nodes[i], outputBps)
		s.topSpeed = max(s.topSpeed, c.Nodes[i].Speed)
	}
	return s
}

// Step places every ready task, starts what can start, and returns all effects
// since the last Step. They hold until the next one, so a driver may report
// events as it reads them. If the policy fails, the task stays ready.
func (s *Scheduler) Step(now float64) (*Effects, error) {
	for len(s.ready) > 0 {
		if err := s.place(now, s.ready.pop()); err != nil {
			return nil, err
		}
	}
	for _, i := range s.startable {
		s.startQueued(now, &s.nodes[i])
	}
	s.startable = s.startable[:0]

	e := s.reported
	// Old effects must not keep ended workflows in memory.
	clear(e.Placed)
	clear(e.Transfers)
	clear(e.Started)
	clear(e.Skipped)
	clear(e.Ended)
	*e = Effects{e.Placed[:0], e.Wakes[:0], e.Transfers[:0], e.Started[:0], e.Skipped[:0], e.Ended[:0]}
	s.effects, s.reported = e, s.effects
	return s.reported, nil
}

// place takes one task through the stages: filter, observe, decide, check, commit.
func (s *Scheduler) place(now float64, t *Task) error {
	w := t.Workflow
	if t.State != Ready {
		return nil // cancelled or restored while it was in the heap
	}
	if limit := w.Spec.MaxParallel; limit > 0 && w.placed >= limit {
		w.overLimit.push(t)
		return nil
	}
	if !s.observe(now, t) {
		s.parked = append(s.parked, t)
		s.admitNext(w)
		return nil
	}
	i, err := s.policy.Place(s.obs)
	if err == nil && !s.obs.Eligible(i) {
		err = fmt.Errorf("the policy chose node %d, which is not eligible", i)
	}
	if err != nil {
		s.ready.push(t)
		return err
	}
	s.commit(now, t, i)
	return nil
}

func (s *Scheduler) commit(now float64, t *Task, i int) {
	n := &s.nodes[i]
	s.setState(t, Receiving)
	t.Node, t.PlacedAt, t.RunS = i, now, s.estimates.on(i, n.spec)
	t.placements++
	t.Workflow.placed++
	s.hold(now, i)
	s.fetchInputs(now, t)
	s.stopReading(now, t)
	n.add(now, t)
	if t.awaited == 0 {
		s.join(t)
	}
	s.effects.Placed = append(s.effects.Placed, t)
}

// hold keeps a node awake, and wakes it if need be.
func (s *Scheduler) hold(now float64, i int) {
	n := &s.nodes[i]
	if n.power.Hold(now) && n.spec.Sleep.WakeS > 0 {
		n.waking = true
		s.effects.Wakes = append(s.effects.Wakes, Wake{i, n.power.ReadyAt(now)})
	}
}

// Woke reports that a node has woken.
func (s *Scheduler) Woke(i int) {
	s.nodes[i].waking = false
	s.mayStart(i)
}

// SetAvailable takes a node out of use, or puts it back. Tasks that wait on a node
// taken out are placed again; its running tasks are the driver's to finish or fail.
func (s *Scheduler) SetAvailable(now float64, i int, available bool) {
	n := &s.nodes[i]
	n.unavailable = !available
	if available {
		for _, t := range s.parked {
			s.ready.push(t)
		}
		s.parked = nil
		return
	}
	for _, t := range n.waiting() {
		s.unplace(now, t)
		s.makeReady(t)
	}
}

// Occupy counts work that the scheduler did not place as running on an awake node,
// and as expected to end after forS. It is never reported to have ended, so it
// suits a scheduler that is made to answer one question.
func (s *Scheduler) Occupy(now float64, i, cores int, memoryBytes, forS float64) {
	n := &s.nodes[i]
	wakeS := n.power.ReadyAt(now) - now
	n.power.Hold(now - wakeS)
	if cores == 0 && memoryBytes == 0 {
		n.power.Release(now)
		return
	}
	n.unfinished++
	n.claimedCores += cores
	n.run(now, release{now + forS, forS, room{cores, cores, memoryBytes}})
}

// NodeStatus is the state of one node at some time.
type NodeStatus struct {
	Asleep       bool
	RunningCores int
	Running      int
	Waiting      int
	EnergyJoules float64 // modelled, since the first submission
}

// Status returns the state of node i.
func (s *Scheduler) Status(now float64, i int) NodeStatus {
	n := &s.nodes[i]
	status := NodeStatus{n.power.Asleep(now), n.spec.Cores - n.free.cores, len(n.running), n.unfinished - len(n.running), 0}
	if s.submitted > 0 {
		status.EnergyJoules = n.spec.BaseWatts()*(now-s.firstAt) + n.power.Joules(now)
	}
	return status
}

// EnergyJoules is the modelled energy of all nodes since the first submission.
func (s *Scheduler) EnergyJoules(now float64) float64 {
	sum := 0.0
	for i := range s.nodes {
		sum += s.Status(now, i).EnergyJoules
	}
	return sum
}
