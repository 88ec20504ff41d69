package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/hub"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// runOnAgent orders an attempt, and sends again whatever inputs the agent turns out to lack.
func (g *Gateway) runOnAgent(a *attempt) runner.Result {
	inputs := a.inputFiles()
	run, err := a.order()
	for tries := 0; err == nil; tries++ {
		var answer *wire.Answer
		if answer, err = g.dispatch(a, run); err != nil {
			break
		} else if answer.Missing == nil {
			return g.accept(a, answer)
		} else if tries == 3 {
			err = errors.New("its inputs keep vanishing from its node")
			break
		}
		var awaited []*flight
		g.event(func(float64) {
			for _, k := range answer.Missing {
				if k >= 0 && k < len(inputs) {
					a.files[inputs[k]].drop(a.node)
				}
			}
			if !a.fenced {
				awaited = g.fetchAll(a.submission, inputs, a.node)
			}
		})
		err = awaitAll(a.life, awaited)
	}
	return runner.Result{Err: err}
}

func (a *attempt) order() (*wire.Run, error) {
	t := &a.Spec.Tasks[a.task]
	run := &wire.Run{Command: t.Run, Env: a.environment(), Secrets: a.secrets(), TimeoutS: a.timeout().Seconds(), Cores: t.Cores}
	for _, in := range a.inputs {
		f, err := a.onAgents(in.file, in.version)
		if err != nil {
			return nil, err
		}
		f.Name, f.Pattern = in.name, a.Spec.Files[in.file].Pattern
		run.Inputs = append(run.Inputs, f)
	}
	for _, i := range t.Outputs {
		f, _ := a.onAgents(i, a.number) // only an own file can fail
		f.Name, f.Pattern = a.Spec.Files[i].Name, a.Spec.Files[i].Pattern
		run.Outputs = append(run.Outputs, f)
	}
	return run, nil
}

func (g *Gateway) dispatch(a *attempt, run *wire.Run) (*wire.Answer, error) {
	_, release, err := g.awaitReady(a.life, a.node)
	if err != nil {
		return nil, err
	}
	release()
	// The attempt's number is not on the disk yet, so a gateway that crashed may have used it.
	key := attemptID(a.ID, a.task, a.number) + "." + datadir.NewID()
	call := g.newCall(a, key)
	if err := a.peer.Begin(call, wire.Order{Key: key, Workflow: a.ID, Run: run}); err != nil {
		call.End()
		return nil, err
	}
	return g.awaitAnswer(a, call)
}

// adopt goes on with an attempt that an agent was running when the last gateway stopped.
// The call is made at once, as an agent is told to stop whatever has none.
func (g *Gateway) adopt(s *submission, task int, n *node) {
	a, key := g.newAttempt(s, task, n), s.tasks[task].Order
	a.started = true
	call := g.newCall(a, key)
	_ = a.peer.Begin(call, wire.Order{Key: key, Workflow: s.ID, Recall: &wire.Recall{}}) // it is small
	g.background.Go(func() {
		answer, err := g.awaitAnswer(a, call)
		r := runner.Result{Err: err}
		if err == nil {
			r = g.accept(a, answer)
		}
		g.finish(a, &r)
	})
}

func (g *Gateway) newCall(a *attempt, key string) *hub.Call {
	var writing sync.Mutex
	return &hub.Call{
		Started: func(p runner.Handle) (bool, error) {
			if err := g.started(a, key, p); errors.Is(err, errFenced) || errors.Is(err, errCancelled) {
				return false, nil
			} else if err != nil {
				return false, err
			}
			return true, nil
		},
		Log: func(piece *wire.Log) (int64, error) {
			writing.Lock()
			defer writing.Unlock()
			return appendLog(g.folder.log(a.ID, a.task, a.number), piece), nil
		},
	}
}

// appendLog returns the log's size. As on the gateway's own machine, a full disk costs a task its log and no more.
func appendLog(path string, piece *wire.Log) int64 {
	const slack = 1 << 10 // for the lines that say what was left out
	f, err := durable.Create(path, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return piece.Offset
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	if size == piece.Offset && size+int64(len(piece.Data)) <= runner.MaxLogBytes+slack {
		n, _ := f.Write(piece.Data)
		size += int64(n)
	}
	return size
}

func (g *Gateway) awaitAnswer(a *attempt, call *hub.Call) (*wire.Answer, error) {
	select {
	case answer := <-call.Answer():
		call.End()
		return answer, nil
	case <-a.life.Done():
	}
	cause := context.Cause(a.life)
	if errors.Is(cause, errInterrupted) {
		return nil, cause // the call stays, and so the task runs on for the next gateway
	}
	defer call.End()
	call.Recall(true)
	g.mu.Lock()
	ready := a.node.ready
	g.mu.Unlock()
	if errors.Is(cause, errCancelled) { // the operator waits until its processes have gone
		select {
		case <-call.Answer():
		case <-ready.Done():
		}
	}
	return nil, cause
}

// accept checks an agent's answer, and brings in what must be on the gateway before the task counts as finished.
func (g *Gateway) accept(a *attempt, answer *wire.Answer) runner.Result {
	r := runner.Result{
		ExitCode: answer.ExitCode, Runtime: wire.Duration(max(answer.RuntimeS, 0)),
		InputBytes: max(answer.InputBytes, 0), OutputBytes: answer.OutputBytes, Usage: answer.Usage,
	}
	if log := g.folder.log(a.ID, a.task, a.number); runner.Size(log) > 0 {
		_ = a.Sync(log) // a log is not worth failing a task for
	}
	const maxErrorBytes, maxSeries = 2000, 32
	if len(r.Usage) > maxSeries || len(r.Usage[workflow.SampleTimes]) > runner.MaxSamples || (&workflow.HistoryRow{Usage: r.Usage}).Validate() != nil {
		r.Usage = nil
	}
	switch t := &a.Spec.Tasks[a.task]; {
	case answer.Interrupted:
		r.Err = interruption{fmt.Errorf("%.*s", maxErrorBytes, answer.Error)}
	case answer.Error != "":
		r.Err = fmt.Errorf("%.*s", maxErrorBytes, answer.Error)
	case len(r.OutputBytes) != len(t.Outputs) || slices.ContainsFunc(r.OutputBytes, func(n int64) bool { return !cluster.Amounts(float64(n)) }):
		r.Err = errors.New("its agent's answer does not match its outputs")
	default:
		r.Err = g.bringHome(a, r.OutputBytes)
	}
	return r
}

// bringHome fetches outputs that could not be made again, and final ones that the
// scheduler's model of the network would leave where they are.
func (g *Gateway) bringHome(a *attempt, sizes []int64) error {
	t, c := &a.Spec.Tasks[a.task], g.cluster.Load()
	var awaited []*flight
	var err error
	g.event(func(float64) {
		if a.fenced || !a.started {
			err = errors.New("its agent answered for a command that it had no leave to begin")
			return
		}
		a.offerOutputs(sizes)
		awaited = g.fetchAll(a.submission, slices.DeleteFunc(slices.Clone(t.Outputs), func(f int) bool {
			return !t.Unrepeatable && (!a.Spec.Files[f].IsFinal() || c.Home() >= 0 && c.Network == cluster.Shared)
		}), nil)
	})
	if err != nil {
		return err
	}
	return awaitAll(a.life, awaited)
}
