package sched

import (
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

// Submit admits a linked workflow with a deadline (0 for none) that counts from
// submittedAt. It fails, and changes nothing, if a task fits no node.
func (s *Scheduler) Submit(now float64, spec *workflow.Workflow, submittedAt, deadlineS float64) (*Workflow, error) {
	ranks, err := s.ranker.Rank(spec)
	if err != nil {
		return nil, err
	}
	return s.admit(now, spec, ranks, submittedAt, deadlineS), nil
}

// Skip uses up a Seq, so that later workflows have the one that they would have had. It must not come first.
func (s *Scheduler) Skip() { s.submitted++ }

func (s *Scheduler) admit(now float64, spec *workflow.Workflow, ranks *workflow.Ranks, submittedAt, deadlineS float64) *Workflow {
	w := &Workflow{
		Spec: spec, Seq: s.submitted, SubmittedAt: submittedAt, DeadlineS: deadlineS,
		Tasks: make([]Task, len(spec.Tasks)), open: len(spec.Tasks),
	}
	if s.cluster.Network == cluster.Shared {
		w.files = make([]file, len(spec.Files))
		for i := range w.files {
			w.files[i].readers = spec.Files[i].Readers
		}
	}
	for i := range w.Tasks {
		t := &w.Tasks[i]
		t.Workflow, t.Spec, t.Index, t.Node = w, &spec.Tasks[i], i, -1
		t.rankS, t.dueAt = ranks.UpwardS[i], submittedAt+deadlineS*ranks.DeadlineShare(i)
		w.workCoreS += t.Spec.WorkCoreS()
		if t.blockers = int32(len(t.Spec.Parents)); t.blockers == 0 {
			s.makeReady(t)
		}
	}
	if s.submitted == 0 {
		s.firstAt, s.recent.lastAt = now, now
	}
	s.submitted++
	s.active++
	s.recent.arrived(now, w.workCoreS, ranks.CriticalS)
	return w
}

// Finished reports that a running task has succeeded.
func (s *Scheduler) Finished(now float64, t *Task) {
	s.offerOutputs(now, t)
	s.unplace(now, t)
	s.succeed(now, t)
}

// Failed reports that a running task has failed. With again, it waits for Retry.
// Without, its descendants are skipped, up to any gather that can do without it, and the
// workflow's other tasks go on.
func (s *Scheduler) Failed(now float64, t *Task, again bool) {
	s.unplace(now, t)
	if again {
		s.setState(t, Blocked)
		return
	}
	s.fail(now, t)
}

// Abandon fails a task that is ready, and has not been placed.
func (s *Scheduler) Abandon(now float64, t *Task) {
	s.stopReading(now, t)
	s.fail(now, t)
}

// Retry makes a task that failed ready again, unless it has been cancelled since.
func (s *Scheduler) Retry(t *Task) {
	if t.State == Blocked {
		s.makeReady(t)
	}
}

// Cancel skips every task of w that has not started. The driver stops the running
// ones and reports them, and then the workflow ends.
func (s *Scheduler) Cancel(now float64, w *Workflow) {
	for i := range w.Tasks {
		t := &w.Tasks[i]
		if t.State == Receiving || t.State == Queued {
			s.unplace(now, t)
		}
		if t.State < Running {
			s.skip(now, t)
		}
	}
}

// setState keeps the sums of unplaced and ready work in step with t's state.
func (s *Scheduler) setState(t *Task, to State) {
	work := t.Spec.WorkCoreS()
	if t.State == Ready {
		s.readyCoreS -= work
	}
	if to == Ready {
		s.readyCoreS += work
	}
	if t.State <= Ready {
		t.Workflow.workCoreS -= work
	}
	if to <= Ready {
		t.Workflow.workCoreS += work
	}
	t.State = to
}

func (s *Scheduler) makeReady(t *Task) {
	s.setState(t, Ready)
	s.ready.push(t)
}

// unplace gives back what a placed task has claimed.
func (s *Scheduler) unplace(now float64, t *Task) {
	n := &s.nodes[t.Node]
	n.remove(now, t)
	n.power.Release(now)
	s.mayStart(t.Node)
	t.Workflow.placed--
	s.admitNext(t.Workflow)
}

// admitNext lets the first task that max_parallel held back compete for a place.
func (s *Scheduler) admitNext(w *Workflow) {
	if len(w.overLimit) > 0 {
		s.ready.push(w.overLimit.pop())
	}
}

func (s *Scheduler) succeed(now float64, t *Task) {
	s.setState(t, Succeeded)
	for _, i := range t.Spec.Children {
		c := &t.Workflow.Tasks[i]
		if c.blockers--; c.blockers == 0 && c.State == Blocked {
			s.makeReady(c)
		}
	}
	s.closeOne(now, t.Workflow)
}

func (s *Scheduler) fail(now float64, t *Task) {
	w := t.Workflow
	s.setState(t, Failed)
	w.Incomplete = w.Incomplete || len(t.Spec.Children) == 0
	for doomed := []*Task{t}; len(doomed) > 0; doomed = doomed[1:] {
		for _, i := range doomed[0].Spec.Children {
			c := &w.Tasks[i]
			c.blockers, c.failedParents = c.blockers-1, c.failedParents+1
			switch {
			case c.State != Blocked:
			case !c.Spec.Partial || int(c.failedParents) == len(c.Spec.Parents):
				s.skip(now, c)
				doomed = append(doomed, c)
			case c.blockers == 0:
				s.makeReady(c)
			}
		}
	}
	s.closeOne(now, w)
}

func (s *Scheduler) skip(now float64, t *Task) {
	s.setState(t, Skipped)
	s.stopReading(now, t)
	t.Workflow.Incomplete = t.Workflow.Incomplete || len(t.Spec.Children) == 0
	s.effects.Skipped = append(s.effects.Skipped, t)
	s.closeOne(now, t.Workflow)
}

func (s *Scheduler) closeOne(now float64, w *Workflow) {
	if w.open--; w.open == 0 && !w.withdrawn {
		s.active--
		if w.DeadlineS > 0 && !w.Incomplete {
			s.recent.deadlinePassed(w.MeetsDeadline(now))
		}
		s.effects.Ended = append(s.effects.Ended, w)
	}
}
