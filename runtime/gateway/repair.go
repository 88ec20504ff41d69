package gateway

import (
	"errors"
	"fmt"
	"slices"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

func (s *submission) underWay() bool { return s.run != nil && !s.run.HasEnded() && !s.Cancelling }

// repair deals with files that are still needed and that no node has any more. Their
// producers run again, with all that depends on them, so that siblings never see different data.
func (g *Gateway) repair(now float64, s *submission) {
	if s.underWay() {
		g.readmit(now, s, g.rewind(s))
	}
}

// revoke fails a task that had succeeded.
func (g *Gateway) revoke(now float64, s *submission, task int, cause error) {
	if s.underWay() && s.tasks[task].State == api.Succeeded {
		g.readmit(now, s, s.failAfterAll(task, cause))
	}
}

// readmit records the tasks that have changed, all or none, and has the scheduler start over.
func (g *Gateway) readmit(now float64, s *submission, changed []int) {
	g.saveTogether(s, changed)
	g.sched.Withdraw(now, s.run)
	delete(g.scheduled, s.run)
	g.resumeOne(now, s.run.SubmittedAt, s)
}

func (g *Gateway) saveTogether(s *submission, tasks []int) {
	statuses := make([]store.Task, len(tasks))
	for k, i := range tasks {
		statuses[k] = s.tasks[i]
	}
	if len(tasks) == 0 {
		return
	}
	g.store.Record(func(tx *store.Tx) (err error) {
		for k := 0; k < len(tasks) && err == nil; k++ {
			err = tx.SaveTask(s.Seq, tasks[k], &statuses[k])
		}
		return err
	}, nil)
}

var (
	errStale    = errors.New("a file that it depends on was lost with its node, so it runs again")
	errOrphaned = errors.New("a task that it depends on has failed")
)

func (g *Gateway) rewind(s *submission) (changed []int) {
	// A task is pinned if it, or one that depends on it, has begun and must not begin twice.
	pinned := make([]bool, len(s.tasks))
	var needed []int
	for _, i := range slices.Backward(s.Spec.Order()) {
		t, status, a := &s.Spec.Tasks[i], &s.tasks[i], s.attempts[i]
		begun := status.State == api.Succeeded || status.State == api.Running
		pinned[i] = t.Unrepeatable && begun || slices.ContainsFunc(t.Children, func(c int) bool { return pinned[c] })
		if !status.State.Ended() && (a == nil || a.fenced || !a.started) {
			needed = append(needed, t.Inputs...)
		}
		needed = append(needed, slices.DeleteFunc(slices.Clone(t.Outputs), func(f int) bool { return !s.Spec.Files[f].IsFinal() })...)
	}
	reset := make([]bool, len(s.tasks))
	for ; len(needed) > 0; needed = needed[1:] {
		f := &s.Spec.Files[needed[0]]
		if f.Producer == workflow.NoTask || len(s.files[needed[0]].places) > 0 || s.tasks[f.Producer].State != api.Succeeded {
			continue
		}
		g.log().Warn("a file was lost with its node", "id", s.ID, "task", s.tasks[f.Producer].Name, "file", f.Name)
		if pinned[f.Producer] {
			changed = append(changed, s.failAfterAll(f.Producer, fmt.Errorf(
				"its output %q was lost with its node or is no longer kept, and making it again would repeat a task that is not repeatable", f.Name))...)
			continue
		}
		for _, i := range s.descendants(f.Producer, reset) {
			if s.startOver(i) {
				changed, needed = append(changed, i), append(needed, s.Spec.Tasks[i].Inputs...)
			}
		}
	}
	return changed
}

// descendants lists a task and all that depend on it, less those already seen.
func (s *submission) descendants(task int, seen []bool) []int {
	found := []int{task}
	seen[task] = true
	for k := 0; k < len(found); k++ {
		for _, c := range s.Spec.Tasks[found[k]].Children {
			if !seen[c] {
				seen[c], found = true, append(found, c)
			}
		}
	}
	return found
}

// startOver makes a task wait to be placed, unless it has failed or been skipped.
func (s *submission) startOver(task int) bool {
	status := &s.tasks[task]
	if a := s.attempts[task]; a != nil && !a.fenced && !status.State.Ended() {
		a.fence(errStale)
	} else if status.State == api.Succeeded {
		status.Error, status.OutputBytes = errStale.Error(), nil
	} else if status.State.Ended() {
		return false
	}
	for _, f := range s.Spec.Tasks[task].Outputs {
		s.files[f].reset()
	}
	status.State = api.Waiting
	return true
}

// failAfterAll leaves what has succeeded since as it is. Attempts that have not begun may lack their
// inputs, and are given up. Of the others, resumeOne stops those that are now to be skipped.
func (s *submission) failAfterAll(task int, cause error) []int {
	affected := s.descendants(task, make([]bool, len(s.tasks)))
	for _, i := range affected {
		if a := s.attempts[i]; a != nil && !a.fenced && !a.started && !s.tasks[i].State.Ended() {
			a.fence(errOrphaned)
		}
	}
	s.tasks[task].State, s.tasks[task].Error = api.Failed, cause.Error()
	return affected
}

// resumeOne hands the scheduler a workflow that has been under way.
func (g *Gateway) resumeOne(now, submittedAt float64, s *submission) {
	past, home := make([]sched.Past, len(s.tasks)), g.cluster.Load().Home()
	for i := range past {
		p, status := &past[i], &s.tasks[i]
		switch a := s.attempts[i]; {
		case status.State == api.Succeeded:
			p.State, p.Node, p.Home = sched.Succeeded, max(home, 0), true
			for _, f := range s.Spec.Tasks[i].Outputs {
				if from, _ := s.files[f].source(); from != nil {
					p.Node, p.Home = from.index, false
				}
			}
		case status.State == api.Failed:
			p.State = sched.Failed
		case a != nil && !a.fenced:
			p.State, p.Node, p.StartedAt, p.RunS = sched.Running, a.node.index, now, status.EstimateS
			if a.started {
				p.StartedAt -= secondsSince(status.StartedAt)
			}
		}
	}
	s.run = g.sched.Resume(now, s.Spec, submittedAt, s.DeadlineS, past)
	for i, a := range s.attempts {
		if past[i].State == sched.Running && s.run.Tasks[i].State != sched.Running {
			a.fence(errOrphaned)
		}
	}
	if g.scheduled[s.run] = s; s.Cancelling {
		g.sched.Cancel(now, s.run)
	}
}
