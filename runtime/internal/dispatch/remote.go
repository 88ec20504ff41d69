package dispatch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// request asks the attempt's agent to run it.
func (a *Attempt) request() {
	run := a.Command()
	var inputsErr, outputsErr error
	run.Inputs, inputsErr = a.onAgent(a.Inputs)
	run.Outputs, outputsErr = a.onAgent(a.Outputs())
	if err := errors.Join(inputsErr, outputsErr); err != nil {
		a.End(runner.Result{Err: err})
		return
	}
	// The attempt's number is not on the disk yet, so a gateway that crashed may have used it.
	a.key = AttemptName(a.Workflow.ID, a.Task, a.Number) + "." + a.d.host.NewID()
	a.send(wire.Request{Run: run})
}

// adopt asks after an attempt that an agent was running when the last gateway stopped.
func (a *Attempt) adopt() {
	recorded := &a.Workflow.Tasks[a.Task]
	a.key, a.handle = recorded.Order, recorded.Process
	a.send(wire.Request{Recall: &wire.Recall{}})
}

func (a *Attempt) send(r wire.Request) {
	r.Key, r.Workflow = a.key, a.Workflow.ID
	a.call = a.node.calls.begin(r, a.responded)
	a.call.attempt = a
}

func (a *Attempt) onAgent(files []File) (named []wire.File, err error) {
	for _, f := range files {
		kept, err := a.Workflow.OnAgents(f.Index, f.Version)
		if err != nil {
			return nil, err
		}
		kept.Name, kept.Pattern = f.Name, f.Pattern
		named = append(named, kept)
	}
	return named, nil
}

// responded believes no more of an agent's response than it must.
func (a *Attempt) responded(response *wire.Response) {
	const maxErrorBytes, maxSeries = 2000, 32
	a.call = nil
	r := runner.Result{
		ExitCode: response.ExitCode, Runtime: wire.Duration(max(response.RuntimeS, 0)),
		InputBytes: max(response.InputBytes, 0), OutputBytes: response.OutputBytes, Usage: response.Usage,
	}
	if len(r.Usage) > maxSeries || len(r.Usage[workflow.SampleTimes]) > runner.MaxSamples || (&workflow.HistoryRow{Usage: r.Usage}).Validate() != nil {
		r.Usage = nil
	}
	e := control.AttemptEnded{Error: fmt.Sprintf("%.*s", maxErrorBytes, response.Error), Interrupted: response.Interrupted, OutputBytes: r.OutputBytes}
	for _, k := range response.Missing {
		if k >= 0 && k < len(a.Inputs) {
			e.Missing = append(e.Missing, a.Inputs[k].Index)
		}
	}
	isSize := func(bytes int64) bool { return cluster.Amounts(float64(bytes)) }
	switch {
	case e.Error != "":
	case response.Missing != nil || response.Interrupted:
		e.Error, e.Interrupted = "its node has lost its files", true
	case len(r.OutputBytes) != len(a.spec().Outputs) || slices.ContainsFunc(r.OutputBytes, func(bytes int64) bool { return !isSize(bytes) }):
		e.Error = "its agent's answer does not match its outputs"
	}
	a.end(r, e)
}
