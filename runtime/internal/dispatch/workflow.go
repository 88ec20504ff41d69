package dispatch

import (
	"fmt"
	"time"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// Workflow is a stored workflow that has not ended.
type Workflow struct {
	store.Workflow
	Spec   *workflow.Workflow
	Params []string // NAME=value
	// Tasks is the record as it was last saved. Decisions never read it: control has each task's state.
	Tasks []store.Task
	// Digest returns the hash of one of its own files. It does not wait once a copy of that has been made.
	Digest func(file int) (string, error)

	ToldLate bool
	Ending   bool

	ordinals []int
}

// DueAt is the time that the workflow stands for.
func (w *Workflow) DueAt() time.Time {
	if w.ScheduledAt.IsZero() {
		return w.SubmittedAt
	}
	return w.ScheduledAt
}

// OnAgents names a version of a file as agents keep it. A workflow's own go by their hash, so that later workflows find them.
func (w *Workflow) OnAgents(file, version int) (wire.File, error) {
	if producer := w.Spec.Files[file].Producer; producer != workflow.NoTask {
		return wire.File{ID: fmt.Sprintf("out.%d.%d.%d", producer, w.ordinals[file], version)}, nil
	}
	sum, err := w.Digest(file)
	return wire.File{ID: sum, Cached: true}, err
}

// Failures sums up the tasks that have failed, if any have.
func (w *Workflow) Failures() (text string) {
	count := 0
	for i := range w.Tasks {
		t := &w.Tasks[i]
		if t.State != api.Failed {
			continue
		}
		if count == 0 {
			text = fmt.Sprintf("task %q: %s", t.Name, t.Error)
		}
		count++
	}
	if count > 1 {
		text += fmt.Sprintf("; %d more failed too", count-1)
	}
	return text
}

// Reopen undoes the end of a workflow that failed or was cancelled, and returns the tasks whose record it has changed.
func (w *Workflow) Reopen(now time.Time, uptimeS float64) (tasks []int, err error) {
	tasks, err = control.ToRetry(w.Spec, func(task int) bool { return w.Tasks[task].State == api.Succeeded })
	if err != nil {
		return nil, err
	}
	w.State, w.Cancelling, w.Error = api.Running, false, ""
	w.EndedAt, w.DeadlineMet = time.Time{}, nil
	w.RetriedAt, w.AdmittedUptimeS = now, uptimeS
	for _, i := range tasks {
		t := &w.Tasks[i]
		t.State, t.Failures, t.OutputBytes = api.Waiting, 0, nil
	}
	return tasks, nil
}

// Submit sets a new workflow going, once it has been stored.
func (d *Dispatcher) Submit(w *Workflow) { d.step(d.admit(w, 0)) }

// Resume goes on with a workflow from its record, given which of its files are on the gateway's disk.
// Nothing that an earlier gateway ran for it on this machine may be left.
func (d *Dispatcher) Resume(w *Workflow, onGateway []bool) {
	e := d.admit(w, d.secondsSince(w.SubmittedAt))
	e.OnGateway, e.Tasks = onGateway, make([]control.Recorded, len(w.Tasks))
	for i := range w.Tasks {
		t := &w.Tasks[i]
		recorded := control.Recorded{State: control.State(t.State), Attempts: t.Attempts, Failures: t.Failures, Agent: d.Site.agentIndex(t.Node)}
		if t.State == api.Running {
			recorded.RunS, recorded.RanS = t.EstimateS, d.secondsSince(t.StartedAt)
		}
		if t.State == api.Running && t.Order == "" { // it ran here, whatever has that node's name now
			recorded.Agent = control.Gateway
		}
		e.Tasks[i] = recorded
	}
	d.step(e)
}

// secondsSince is never negative, though the wall clock may have gone back.
func (d *Dispatcher) secondsSince(t time.Time) float64 {
	return max(d.host.Clock().Sub(t).Seconds(), 0)
}

func (d *Dispatcher) admit(w *Workflow, ageS float64) control.Submit {
	w.ordinals = w.Spec.Ordinals()
	d.workflows[int(w.Seq)] = w
	due := w.ScheduledAt
	if !w.RetriedAt.IsZero() {
		due, w.ToldLate = time.Time{}, true
	}
	return control.Submit{
		ID: int(w.Seq), Spec: w.Spec, SubmittedAt: d.now - ageS, DeadlineS: w.DeadlineS,
		ExpiresS: w.Spec.ExpiresAfterS(due), WaitedS: max(d.UptimeS()-w.AdmittedUptimeS, 0),
		Scheduled: !w.ScheduledAt.IsZero(), TellLate: w.Spec.OnFailure != nil && w.DeadlineS > 0 && !w.ToldLate, Cancelling: w.Cancelling,
	}
}

// Overlaps reports whether a schedule has as many unfinished runs as it may.
func (d *Dispatcher) Overlaps(spec *workflow.Workflow) bool {
	return d.control.Overlaps(spec.Name, spec.Schedule.MaxRunning)
}

// Cancel stops a workflow, and calls done once that is on the disk. It takes the Seq, as a client may
// have seen a workflow that has yet to be submitted here.
func (d *Dispatcher) Cancel(w *Workflow, seq int64, done func(error)) {
	if w.Ending {
		done(nil)
		return
	}
	w.Cancelling = true
	d.records.batch.Cancelling = append(d.records.batch.Cancelling, seq)
	d.afterCommit(done)
	d.step(control.Cancel{Workflow: int(seq)})
}

// HoldUp says why a workflow has a task that cannot be placed, if it has.
func (d *Dispatcher) HoldUp(seq int64) string { return d.control.HoldUp(d.now, int(seq)) }

func (d *Dispatcher) end(end control.End) {
	w := d.workflows[end.Workflow]
	w.Ending = true
	for i := range w.Tasks {
		delete(d.reported, sched.TaskID{Workflow: end.Workflow, Index: i})
	}
	d.host.Conclude(w, end)
}

// Concluded forgets a workflow whose end is on the disk.
func (d *Dispatcher) Concluded(w *Workflow) {
	delete(d.workflows, int(w.Seq))
	d.step(control.Concluded{Workflow: int(w.Seq)})
}

// NewTasks returns the record of a workflow's tasks before anything has happened.
func NewTasks(spec *workflow.Workflow) []store.Task {
	tasks := make([]store.Task, len(spec.Tasks))
	for i := range tasks {
		tasks[i].Name, tasks[i].State = spec.Tasks[i].Name, api.Waiting
	}
	return tasks
}
