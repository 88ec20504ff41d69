package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/hub"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// attempt is one run of a task, from when its node has room for it.
type attempt struct {
	*submission
	task, number int
	node         *node
	nodeName     string
	peer         *hub.Peer // nil on the gateway's own machine
	inputs       []input
	life         period
	gone         chan struct{} // closed when nothing of it is left running here

	// Guarded by the gateway's lock.
	started bool // its command may have begun
	fenced  bool // it has been given up, so its result counts for nothing
}

// input is a file that an attempt reads.
type input struct {
	file, version int
	name          string
}

func (a *attempt) inputFiles() (files []int) {
	for _, in := range a.inputs {
		files = append(files, in.file)
	}
	return files
}

func attemptID(workflowID string, task, attempt int) string {
	return fmt.Sprintf("%s.%d.%d", workflowID, task, attempt)
}

func (g *Gateway) newAttempt(s *submission, task int, n *node) *attempt {
	a := &attempt{submission: s, task: task, number: s.tasks[task].Attempts, node: n, nodeName: n.Name, gone: make(chan struct{})}
	if a.life.Context, a.life.end = context.WithCancelCause(s.ctx); !n.Local {
		a.peer = n.peer
	}
	s.attempts[task] = a
	return a
}

// launch runs a task's next attempt in the background.
func (g *Gateway) launch(s *submission, t *sched.Task) {
	s.tasks[t.Index].Attempts++
	before := s.attempts[t.Index]
	a := g.newAttempt(s, t.Index, g.nodes[t.Node])
	group, run := &g.attempts, g.runHere
	if a.peer != nil {
		group, run = &g.background, g.runOnAgent // a stop of the gateway does not wait for these
	}
	for k, name := range s.Spec.Names(t.Spec.Inputs, t.Spec) {
		f := t.Spec.Inputs[k]
		if s.Spec.Files[f].Pattern {
			name = s.Spec.Files[f].Folder(name)
		}
		if p := s.Spec.Files[f].Producer; p == workflow.NoTask || s.tasks[p].State == api.Succeeded { // a gather may go without some
			a.inputs = append(a.inputs, input{f, s.files[f].version, name})
		}
	}
	awaited := g.fetchAll(s, a.inputFiles(), a.place())
	group.Go(func() {
		if before != nil {
			<-before.gone
		}
		var r runner.Result
		if r.Err = errors.Join(a.clearOutputs(), awaitAll(a.life, awaited)); r.Err == nil {
			r = run(a)
		}
		g.finish(a, &r)
	})
}

// place is where the attempt's files are: its node, or nil for the gateway.
func (a *attempt) place() *node {
	if a.peer == nil {
		return nil
	}
	return a.node
}

// clearOutputs removes what an earlier attempt has left on the gateway, so that it cannot be taken for this one's.
func (a *attempt) clearOutputs() error {
	outputs := a.Spec.Tasks[a.task].Outputs
	if a.number == 1 || len(outputs) == 0 {
		return nil
	}
	a.placing.Lock()
	defer a.placing.Unlock()
	for _, f := range outputs {
		durable.RemoveAll(a.Stored(f))
		durable.RemoveAll(depot.Packed(a.Stored(f)))
	}
	if err := durable.Sync(a.Dir); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

func (a *attempt) timeout() time.Duration {
	if t := &a.Spec.Tasks[a.task]; t.TimeoutS > 0 {
		return wire.Duration(t.TimeoutS)
	}
	return DefaultTimeout
}

func (a *attempt) environment() []workflow.Variable {
	t, due := &a.Spec.Tasks[a.task], a.dueAt()
	if a.Spec.Schedule != nil {
		due = due.In(a.Spec.Schedule.Zone)
	}
	own := workflow.Literals(
		"VERGE_WORKFLOW="+a.Name, "VERGE_WORKFLOW_ID="+a.ID, "VERGE_TASK="+t.Name, "VERGE_ITEM="+t.Item, "VERGE_SCHEDULED_AT="+due.Format(time.RFC3339),
		"VERGE_ATTEMPT="+strconv.Itoa(a.number), "VERGE_NODE="+a.nodeName, "VERGE_CORES="+strconv.Itoa(t.Cores))
	return append(own, a.Spec.Variables(a.definition.Params, t.Env)...)
}

func (a *attempt) secrets() []string {
	return slices.Concat(a.Spec.Secrets, a.Spec.Tasks[a.task].Secrets)
}

func (g *Gateway) runHere(a *attempt) runner.Result {
	t := &a.Spec.Tasks[a.task]
	run := &runner.Attempt{
		ID: attemptID(a.ID, a.task, a.number), Command: t.Run, Env: a.environment(), Timeout: a.timeout(), Log: g.folder.log(a.ID, a.task, a.number),
		Secrets: a.secrets(), Started: func(p runner.Handle) error { return g.started(a, "", p) },
	}
	for _, in := range a.inputs {
		run.Inputs = append(run.Inputs, runner.File{Name: in.name, Stored: a.Stored(in.file), Pattern: a.Spec.Files[in.file].Pattern})
	}
	for _, f := range t.Outputs {
		run.Outputs = append(run.Outputs, runner.File{Name: a.Spec.Files[f].Name, Stored: a.Stored(f), Pattern: a.Spec.Files[f].Pattern})
	}
	r := g.exec.Run(a.life, run)
	if r.LogBytes == 0 && len(r.OutputBytes) == 0 {
		return r
	}
	if err := a.SyncName(); err != nil && r.Err == nil {
		r.Err = fmt.Errorf("flushing its outputs: %w", err)
	}
	return r
}

var errFenced = errors.New("it was given up")

// started returns once the attempt is on the disk. Records commit in order, so by then its
// parents' finishes are too. Only the first process to ask may begin, but it may ask again.
func (g *Gateway) started(a *attempt, order string, p runner.Handle) error {
	outcome, s := make(chan error, 1), a.submission
	g.mu.Lock()
	switch status := &s.tasks[a.task]; {
	case a.fenced || a.life.Err() != nil || a.started && status.Process != p:
		outcome <- errFenced
	case !a.started:
		a.started, status.State, status.StartedAt, status.Process, status.Order = true, api.Running, time.Now().UTC(), p, order
		if s.State == api.Queued {
			s.State = api.Running
			g.store.Record(func(tx *store.Tx) error { return tx.MarkRunning(s.Seq) }, nil)
		}
		fallthrough
	default:
		g.save(s, a.task, func(err error) { outcome <- err })
	}
	g.mu.Unlock()
	if err := await(a.life, outcome); err == nil || a.life.Err() == nil {
		return err
	}
	return context.Cause(a.life)
}
