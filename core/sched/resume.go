package sched

import "github.com/verge-runtime/verge/core/workflow"

// Past is how far a task had come before its workflow was resumed. A State other than
// Running, Succeeded or Failed leaves it to be placed.
type Past struct {
	State State
	Node  int // where it runs, or where its outputs are
	// Of a task that is running.
	StartedAt, RunS float64
	// Home says that its outputs have reached the gateway, so that its node may sleep.
	Home bool
}

// Resume is Submit for a workflow that has been under way, with a Past for each task. A
// task that fits no node waits for one that it fits.
func (s *Scheduler) Resume(now float64, spec *workflow.Workflow, submittedAt, deadlineS float64, past []Past) *Workflow {
	ranks, _ := s.ranker.Rank(spec)
	w := s.admit(now, spec, ranks, submittedAt, deadlineS)
	w.open++ // so that it cannot end before its final outputs have been sent for
	for _, i := range spec.Order() {
		t, p := &w.Tasks[i], &past[i]
		if t.State != Ready || p.State < Running || p.State == Skipped {
			continue
		}
		t.Node = p.Node
		s.stopReading(now, t)
		switch p.State {
		case Running:
			s.adopt(now, t, p)
		case Succeeded:
			s.succeed(now, t)
		default:
			s.fail(now, t)
		}
	}
	for i := range w.Tasks {
		if t := &w.Tasks[i]; t.State == Succeeded && !past[i].Home {
			s.offerOutputs(now, t)
		}
	}
	s.closeOne(now, w)
	return w
}

func (s *Scheduler) adopt(now float64, t *Task, p *Past) {
	s.setState(t, Running)
	t.PlacedAt, t.StartedAt, t.RunS = p.StartedAt, p.StartedAt, p.RunS
	t.Workflow.placed++
	s.Hold(now, t.Node)
	s.nodes[t.Node].occupy(now, release{t.StartedAt + t.RunS, t.RunS, t.needs()})
}

// Withdraw takes a workflow out with no effects, so that it can be resumed from another
// past. Its transfers must still be reported.
func (s *Scheduler) Withdraw(now float64, w *Workflow) {
	if w.open == 0 || w.withdrawn {
		return
	}
	w.withdrawn = true
	s.active--
	for i := range w.Tasks {
		t := &w.Tasks[i]
		if t.State >= Receiving && t.State <= Running {
			s.unplace(now, t)
		}
		if t.State <= Running {
			s.setState(t, Skipped)
		}
		s.stopReading(now, t)
	}
}
