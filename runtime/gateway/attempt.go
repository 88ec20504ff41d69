package gateway

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// Retries wait firstBackOff, then twice as long each time, up to lastBackOff.
const (
	firstBackOff = time.Second
	lastBackOff  = time.Minute
)

func attemptID(workflowID string, task, attempt int) string {
	return fmt.Sprintf("%s.%d.%d", workflowID, task, attempt)
}

// launch runs a task's next attempt in the background.
func (g *Gateway) launch(s *submission, t *sched.Task) {
	status := &s.tasks[t.Index]
	status.Attempts++
	number, node := status.Attempts, status.Node
	g.attempts.Go(func() {
		a := g.describe(s, t, number, node)
		a.Started = func(p executor.Process) error { return g.started(s, t.Index, p) }
		r := g.exec.Run(s.ctx, a)

		// Outputs must be on the disk before the finish that vouches for them.
		var kept []string
		if r.Err == nil {
			for _, out := range a.Outputs {
				kept = append(kept, out.Stored)
			}
		}
		if r.LogBytes > 0 {
			kept = append(kept, a.Log)
		}
		if err := g.syncFiles(s, kept...); err != nil && r.Err == nil {
			r.Err = fmt.Errorf("flushing its outputs: %w", err)
		}
		// An interrupted attempt stays running in the record, just as after a crash.
		if !errors.Is(r.Err, errInterrupted) {
			g.event(func(now float64) { g.ended(now, s, t, &r) })
		}
	})
}

func (g *Gateway) describe(s *submission, t *sched.Task, number int, node string) *executor.Attempt {
	a := &executor.Attempt{
		ID: attemptID(s.ID, t.Index, number), Command: t.Spec.Run, Timeout: DefaultTimeout, Log: g.folder.log(s.ID, t.Index, number),
	}
	if t.Spec.TimeoutS > 0 {
		a.Timeout = time.Duration(min(t.Spec.TimeoutS, 1e9) * float64(time.Second))
	}
	for _, v := range slices.Concat(s.spec.Env, t.Spec.Env, s.spec.Params) {
		a.Env = append(a.Env, v.Name+"="+v.Value)
	}
	a.Env = append(append(a.Env, s.params...),
		"VERGE_WORKFLOW="+s.Name, "VERGE_WORKFLOW_ID="+s.ID, "VERGE_TASK="+t.Spec.Name,
		"VERGE_ATTEMPT="+strconv.Itoa(number), "VERGE_NODE="+node, "VERGE_CORES="+strconv.Itoa(t.Spec.Cores))
	for k, name := range s.names(t.Spec.Inputs) {
		a.Inputs = append(a.Inputs, executor.File{Name: name, Stored: s.stored(t.Spec.Inputs[k])})
	}
	for _, f := range t.Spec.Outputs {
		a.Outputs = append(a.Outputs, executor.File{Name: s.spec.Files[f].Name, Stored: s.stored(f)})
	}
	return a
}

// started returns once the attempt is on the disk. Records commit in order, so by
// then its parents' finishes are too.
func (g *Gateway) started(s *submission, task int, p executor.Process) error {
	outcome := make(chan error, 1)
	g.mu.Lock()
	status := &s.tasks[task]
	status.State, status.StartedAt, status.Process = api.Running, time.Now().UTC(), p
	if s.State == api.Queued {
		s.State = api.Running
		g.store.Record(func(tx *store.Tx) error { return tx.MarkRunning(s.Seq) }, nil)
	}
	g.save(s, task, func(err error) { outcome <- err })
	g.mu.Unlock()
	return await(s.ctx, outcome)
}

func (g *Gateway) ended(now float64, s *submission, t *sched.Task, r *executor.Result) {
	status := &s.tasks[t.Index]
	status.Process, status.ExitCode, status.RuntimeS = executor.Process{}, r.ExitCode, r.Runtime.Seconds()
	switch {
	case r.Err == nil:
		status.State, status.OutputBytes = api.Succeeded, r.OutputBytes
		final, row := *status, g.learn(s, t, r)
		g.sched.Finished(now, t)
		g.store.Record(func(tx *store.Tx) error { return errors.Join(tx.SaveTask(s.Seq, t.Index, &final), tx.AddHistory(row)) }, nil)
		g.checkpoint(false)
	case s.Cancelling:
		status.State, status.Error = api.Cancelled, r.Err.Error()
		g.sched.Failed(now, t, false)
		g.save(s, t.Index, nil)
	default:
		g.failed(now, s, t, r.Err)
	}
	g.metrics.attemptEnded(status.State)
	if g.config.AttemptEnded != nil {
		g.config.AttemptEnded(status.Task, g.folder.log(s.ID, t.Index, status.Attempts))
	}
}

func (g *Gateway) failed(now float64, s *submission, t *sched.Task, cause error) {
	status := &s.tasks[t.Index]
	status.Failures++
	again := status.Failures <= t.Spec.Retries
	if status.State, status.Error = api.Failed, cause.Error(); again {
		status.State = api.Waiting
		time.AfterFunc(min(firstBackOff<<min(status.Failures-1, 10), lastBackOff), func() {
			g.event(func(float64) {
				if !g.draining {
					g.sched.Retry(t)
				}
			})
		})
	}
	g.log().Warn("attempt failed", "id", s.ID, "task", status.Name, "attempt", status.Attempts, "error", cause, "retrying", again)
	g.sched.Failed(now, t, again)
	g.save(s, t.Index, nil)
}
