package dispatch

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// DefaultTimeout stops a task that gives no timeout of its own.
const DefaultTimeout = 24 * time.Hour

// ErrGivenUp refuses an attempt leave to begin.
var ErrGivenUp = errors.New("it was given up")

// Attempt is one run of a task's command, on the gateway's machine or on an agent.
type Attempt struct {
	Workflow     *Workflow
	Task, Number int
	Inputs       []File

	d     *Dispatcher
	id    control.AttemptID
	node  *node
	local bool

	key             string        // of its request to an agent
	call            *call         // while that awaits its response
	stopLocal       func()        // while it runs here
	handle          runner.Handle // of the process that has leave to begin
	stopped, fenced bool
	result          runner.Result
}

// File is one of a workflow's files, as an attempt sees it.
type File struct {
	Index, Version int
	Name           string // in the attempt's folder; see runner.File
	Pattern        bool
}

// AttemptName is unique among the attempts on a machine.
func AttemptName(workflowID string, task, number int) string {
	return fmt.Sprintf("%s.%d.%d", workflowID, task, number)
}

func (d *Dispatcher) start(s *control.Start) {
	w := d.workflows[s.Attempt.Task.Workflow]
	a := &Attempt{Workflow: w, Task: s.Attempt.Task.Index, Number: s.Number, d: d, id: s.Attempt, node: d.Site.nodes[s.Node], local: s.Local}
	d.attempts[a.id.Serial] = a
	if s.Adopted {
		a.adopt()
		return
	}
	t := a.spec()
	names := w.Spec.Names(t.Inputs, t)
	for _, in := range s.Inputs {
		f := &w.Spec.Files[t.Inputs[in.Index]]
		input := File{Index: t.Inputs[in.Index], Version: in.Version, Name: names[in.Index], Pattern: f.Pattern}
		if f.Pattern {
			input.Name = f.Folder(input.Name)
		}
		a.Inputs = append(a.Inputs, input)
	}
	if a.Number == 1 || len(t.Outputs) == 0 {
		a.launch(nil)
		return
	}
	// What an earlier attempt has left on the gateway must not be taken for this one's. It may
	// go only once the record no longer vouches for it.
	d.afterCommit(func(err error) {
		if err != nil || a.stopped {
			a.launch(err)
			return
		}
		d.host.ClearOutputs(w, a.Task, a.launch)
	})
}

func (a *Attempt) spec() *workflow.Task { return &a.Workflow.Spec.Tasks[a.Task] }

func (a *Attempt) launch(err error) {
	switch {
	case a.stopped:
		a.End(runner.Result{Err: ErrGivenUp})
	case err != nil:
		a.End(runner.Result{Err: err})
	case a.local:
		a.stopLocal = a.d.host.Run(a)
	default:
		a.request()
	}
}

// Outputs lists the files that it is to write.
func (a *Attempt) Outputs() (outputs []File) {
	for _, i := range a.spec().Outputs {
		f := &a.Workflow.Spec.Files[i]
		outputs = append(outputs, File{Index: i, Version: a.Number, Name: f.Name, Pattern: f.Pattern})
	}
	return outputs
}

// Command describes what is to run, without its files.
func (a *Attempt) Command() *wire.Run {
	w, t := a.Workflow, a.spec()
	due := w.DueAt()
	if w.Spec.Schedule != nil {
		due = due.In(w.Spec.Schedule.Zone)
	}
	env := workflow.Literals(
		"VERGE_WORKFLOW="+w.Name, "VERGE_WORKFLOW_ID="+w.ID, "VERGE_TASK="+t.Name, "VERGE_ITEM="+t.Item, "VERGE_SCHEDULED_AT="+due.Format(time.RFC3339),
		"VERGE_ATTEMPT="+strconv.Itoa(a.Number), "VERGE_NODE="+a.node.name, "VERGE_CORES="+strconv.Itoa(t.Cores))
	run := &wire.Run{
		Command: t.Run, Env: append(env, w.Spec.Variables(w.Params, t.Env)...), Secrets: slices.Concat(w.Spec.Secrets, t.Secrets),
		TimeoutS: DefaultTimeout.Seconds(), Cores: t.Cores,
	}
	if t.TimeoutS > 0 {
		run.TimeoutS = t.TimeoutS
	}
	return run
}

// Begin asks leave for a process to begin the command, and gives it once the attempt is on the disk. Records
// commit in order, so by then its parents' finishes are too. Only the first process to ask may begin, but it may ask again.
func (a *Attempt) Begin(handle runner.Handle, leave func(error)) {
	switch {
	case a.stopped || a.handle != "" && a.handle != handle:
		leave(ErrGivenUp)
		return
	case a.handle == "":
		a.handle = handle
		a.d.step(control.AttemptStarted{Attempt: a.id})
	default:
		a.d.saveTask(a.Workflow, a.Task) // the first may have failed
	}
	a.d.afterCommit(func(err error) {
		if a.stopped {
			err = ErrGivenUp
		}
		leave(err)
	})
}

// End says that nothing of the attempt runs any more.
func (a *Attempt) End(r runner.Result) {
	a.end(r, control.AttemptEnded{Error: textOf(r.Err), OutputBytes: r.OutputBytes})
}

func (a *Attempt) end(r runner.Result, e control.AttemptEnded) {
	delete(a.d.attempts, a.id.Serial)
	a.result, e.Attempt = r, a.id
	if !a.fenced {
		a.d.reported[a.id.Task] = a
	}
	a.d.step(e)
}

func (a *Attempt) stop(fenced bool) {
	a.stopped, a.fenced = true, fenced
	switch {
	case a.stopLocal != nil:
		a.stopLocal()
	case a.call != nil:
		a.call.recall(true)
		if fenced {
			a.call.end()
			delete(a.d.attempts, a.id.Serial)
		}
	}
}
