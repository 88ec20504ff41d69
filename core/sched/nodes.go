package sched

import (
	"math"
	"reflect"
	"slices"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

// Reconfigure takes up a changed cluster, in which each node has kept its index and new
// ones follow. Tasks that wait on a node that has changed are placed again.
func (s *Scheduler) Reconfigure(now float64, c *cluster.Cluster) {
	count, links := len(c.Nodes), cluster.NewLinks(c)
	if s.links != nil {
		links.TakeQueues(s.links)
	}
	s.cluster, s.links, s.ranker, s.home, s.topSpeed = c, links, workflow.NewRanker(c), c.Home(), 0
	s.inbound, s.held, s.obs = slices.Grow(s.inbound[:0], count)[:count], slices.Grow(s.held[:0], count)[:count], describe(c, s.obs)
	s.nodes = slices.Grow(s.nodes, count-len(s.nodes))
	for i := range c.Nodes {
		spec, outputBps := &c.Nodes[i], c.Nodes[i].BandwidthBps
		if i == len(s.nodes) {
			s.nodes = s.nodes[:i+1]
			s.nodes[i].reset(now, spec)
		} else if n := &s.nodes[i]; !reflect.DeepEqual(n.spec, spec) {
			s.evict(now, n)
			n.earlier, n.countedFrom = s.Status(now, i).Totals, now
			n.power.Change(now, spec)
			n.free = wholeOf(spec)
			for _, r := range n.running {
				n.free = n.free.minus(r.room)
			}
			n.outdatePlans()
		}
		if i == s.home {
			outputBps = math.Inf(1)
		} else if s.home >= 0 {
			outputBps = s.links.Bps(i, s.home)
		}
		n := &s.nodes[i]
		n.spec, n.joulesPerCoreS, n.perByte, n.outputSPerByte = spec, spec.JoulesPerWork()*spec.Speed, 1/spec.MemoryLimit(), 1/outputBps
		s.topSpeed = max(s.topSpeed, spec.Speed)
		if spec.PricePerHour > 0 && !slices.Contains(s.spending.paid, i) {
			s.spending.paid = append(s.spending.paid, i)
		}
	}
	s.unpark()
}

// Hold keeps a node awake until Release, and wakes it if need be.
func (s *Scheduler) Hold(now float64, i int) {
	n := &s.nodes[i]
	if n.power.Hold(now) && n.spec.Sleep.WakeS > 0 {
		n.waking = true
		s.effects.Wakes = append(s.effects.Wakes, Wake{i, n.power.ReadyAt(now)})
	}
}

// Release undoes one Hold.
func (s *Scheduler) Release(now float64, i int) { s.nodes[i].power.Release(now) }

// Woke reports that a node has woken.
func (s *Scheduler) Woke(i int) {
	s.nodes[i].waking = false
	s.mayStart(i)
}

// SetAvailable takes a node out of use, or puts it back. Tasks that wait on a node
// taken out are placed again; its running tasks are the driver's to finish or fail.
func (s *Scheduler) SetAvailable(now float64, i int, available bool) {
	if s.nodes[i].unavailable = !available; available {
		s.unpark()
	} else {
		s.evict(now, &s.nodes[i])
	}
}

func (s *Scheduler) evict(now float64, n *node) {
	for _, t := range n.waiting() {
		s.unplace(now, t)
		s.makeReady(t)
	}
}

// park keeps a task until some node changes. Tasks cancelled since are dropped before the list grows.
func (s *Scheduler) park(t *Task) {
	if len(s.parked) == cap(s.parked) {
		s.parked = slices.DeleteFunc(s.parked, func(t *Task) bool { return t.State != Ready })
		s.parked = slices.Grow(s.parked, len(s.parked))
	}
	s.parked, s.effects.Parked, t.parked = append(s.parked, t), append(s.effects.Parked, t), true
}

func (s *Scheduler) unpark() {
	for _, t := range s.parked {
		t.parked = false
		s.ready.push(t)
	}
	s.parked = nil
}

// SetForeignLoad says how many of a node's cores are busy with work that is not Verge's.
// That work holds up no task's start, but shares the cores with it.
func (s *Scheduler) SetForeignLoad(i int, cores float64) { s.nodes[i].foreignCores = cores }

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
	n.occupy(now, release{now + forS, forS, room{cores, cores, memoryBytes}})
}

// NodeStatus is the state of one node at some time.
type NodeStatus struct {
	Asleep       bool
	Held         bool // by tasks, or by files that are still to be read
	RunningCores int
	Running      int
	Waiting      int
	Totals
}

// Totals are modelled, and count from the first submission.
type Totals struct{ EnergyJoules, AwakeS, Cost float64 }

// Status returns the state of node i.
func (s *Scheduler) Status(now float64, i int) NodeStatus {
	n := &s.nodes[i]
	status := NodeStatus{n.power.Asleep(now), n.power.Held(), n.spec.Cores - n.free.cores, len(n.running), n.unfinished - len(n.running), n.earlier}
	if s.submitted > 0 {
		spanS := now - max(s.firstAt, n.countedFrom)
		status.EnergyJoules += n.spec.BaseWatts()*spanS + n.power.Joules(now)
		if n.spec.Sleep != nil {
			spanS = n.power.AwakeS(now)
		}
		status.AwakeS, status.Cost = status.AwakeS+spanS, status.Cost+spanS/3600*n.spec.PricePerHour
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
