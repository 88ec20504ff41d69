package sched

import (
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

// Transfer is a file on its way to a node. On the ideal network, one transfer
// stands for all the inputs of a task, and From and File are -1.
type Transfer struct {
	Workflow  *Workflow
	File      int
	From, To  int
	ArrivesAt float64 // by the model

	final   bool // its workflow cannot end before it arrives
	arrived bool
	waiters []waiter
	first   [1]waiter // backs waiters, which seldom has more
}

// waiter is one placement of a task; the task may have been placed again since.
type waiter struct {
	task      *Task
	placement int32
}

// file is the state of one file on the shared network.
type file struct {
	readers int  // that have yet to be placed
	holding bool // it keeps its producer's node awake for them
	copies  []*Transfer
}

func (f *file) copyOn(node int) *Transfer {
	for _, x := range f.copies {
		if x.To == node {
			return x
		}
	}
	return nil
}

// sender returns the node that holds an edge's files, or -1 if they are free.
func (s *Scheduler) sender(w *Workflow, e *workflow.Edge) int {
	if e.From == workflow.NoTask {
		return s.home
	}
	if w.Tasks[e.From].State != Succeeded {
		return -1 // a gather goes ahead without them
	}
	return w.Tasks[e.From].Node
}

// fetchInputs starts the transfers that a task just placed needs.
func (s *Scheduler) fetchInputs(now float64, t *Task) {
	w := t.Workflow
	t.inputsAt, t.awaited = now, 0
	if s.cluster.Network == cluster.Ideal {
		n, in := &s.nodes[t.Node], &s.inbound[t.Node]
		n.power.AddJoules(n.spec.TransferWatts * in.movingS)
		if in.arrivesAt > now {
			x := &Transfer{Workflow: w, File: -1, From: -1, To: t.Node, ArrivesAt: in.arrivesAt}
			s.effects.Transfers = append(s.effects.Transfers, x)
			t.await(x)
		}
		return
	}
	for i := range t.Spec.Edges {
		e := &t.Spec.Edges[i]
		from := s.sender(w, e)
		if from < 0 || from == t.Node {
			continue
		}
		for _, f := range e.Files {
			x := w.files[f].copyOn(t.Node)
			if x == nil {
				x = s.send(now, w, f, from, t.Node, s.nodes[t.Node].power.ReadyAt(now))
				w.files[f].copies = append(w.files[f].copies, x)
			}
			if !x.arrived {
				t.await(x)
			}
		}
	}
}

func (t *Task) await(x *Transfer) {
	if x.waiters == nil {
		x.waiters = x.first[:0]
	}
	x.waiters = append(x.waiters, waiter{t, t.placements})
	t.awaited++
	t.inputsAt = cluster.Later(t.inputsAt, x.ArrivesAt)
}

// send queues one file on the shared network. An output keeps its sender awake
// until it has arrived; the workflow's own files are always at hand.
func (s *Scheduler) send(now float64, w *Workflow, f, from, to int, start float64) *Transfer {
	spec := &w.Spec.Files[f]
	if spec.Producer != workflow.NoTask {
		s.Hold(now, from)
		start = cluster.Later(start, s.nodes[from].power.ReadyAt(now))
	}
	x := &Transfer{Workflow: w, File: f, From: from, To: to, ArrivesAt: s.links.Send(from, to, spec.Bytes, start)}
	s.nodes[to].power.AddJoules(s.nodes[to].spec.TransferWatts * spec.Bytes / s.links.Bps(from, to))
	s.effects.Transfers = append(s.effects.Transfers, x)
	return x
}

// Arrived reports that a transfer is complete.
func (s *Scheduler) Arrived(now float64, x *Transfer) {
	x.arrived = true
	for _, w := range x.waiters {
		if t := w.task; t.State == Receiving && t.placements == w.placement {
			if t.awaited--; t.awaited == 0 {
				t.inputsAt = now
				s.join(t)
			}
		}
	}
	x.waiters = nil
	if x.File < 0 {
		return
	}
	spec := &x.Workflow.Spec.Files[x.File]
	if spec.Producer != workflow.NoTask {
		s.nodes[x.From].power.Release(now)
	}
	if x.final {
		s.closeOne(now, x.Workflow)
	}
}

// offerOutputs keeps a finished task's node awake for its readers, and sends its
// final outputs home.
func (s *Scheduler) offerOutputs(now float64, t *Task) {
	if s.cluster.Network == cluster.Ideal {
		return
	}
	w := t.Workflow
	for _, i := range t.Spec.Outputs {
		f := &w.files[i]
		if f.readers > 0 {
			f.holding = true
			s.Hold(now, t.Node)
		}
		if w.Spec.Files[i].IsFinal() && s.home >= 0 && s.home != t.Node {
			x := s.send(now, w, i, t.Node, s.home, now)
			x.final = true
			w.open++
			if f.readers > 0 {
				f.copies = append(f.copies, x)
			}
		}
	}
}

// stopReading takes a task off the count of its inputs' unplaced readers.
func (s *Scheduler) stopReading(now float64, t *Task) {
	if t.hasRead || s.cluster.Network == cluster.Ideal {
		return
	}
	t.hasRead = true
	w := t.Workflow
	for _, i := range t.Spec.Inputs {
		f := &w.files[i]
		if f.readers--; f.readers == 0 && f.holding {
			s.nodes[w.Tasks[w.Spec.Files[i].Producer].Node].power.Release(now)
		}
	}
}
