package gateway

import (
	"errors"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// Retries wait firstBackOff, then twice as long each time, up to lastBackOff.
const (
	firstBackOff = time.Second
	lastBackOff  = time.Minute
)

// interruption is an end of an attempt that is no fault of the task's, and uses up no retry.
type interruption struct{ error }

func (i interruption) Unwrap() error { return i.error }

// finish reports an attempt's result. One that the gateway's stop has cut short stays
// running in the record, just as after a crash.
func (g *Gateway) finish(a *attempt, r *runner.Result) {
	defer close(a.gone)
	defer a.life.end(nil)
	if errors.Is(r.Err, errInterrupted) {
		return
	}
	g.event(func(now float64) {
		if _, interrupted := errors.AsType[interruption](r.Err); interrupted && !a.fenced {
			g.giveUp(now, a, r.Err)
		} else if !a.fenced {
			g.ended(now, a, r)
		}
		if a.attempts[a.task] == a {
			delete(a.attempts, a.task)
		}
	})
}

// fence stops an attempt, and makes sure that nothing which it reports will count.
func (a *attempt) fence(cause error) {
	a.fenced = true
	a.life.end(errFenced)
	status := &a.tasks[a.task]
	if status.State, status.Process, status.Order = api.Waiting, "", ""; a.started {
		status.Error = cause.Error()
	} else {
		status.Attempts--
	}
}

// giveUp has an attempt's task placed again, if that is safe.
func (g *Gateway) giveUp(now float64, a *attempt, cause error) {
	a.fence(cause)
	status, t := &a.tasks[a.task], &a.run.Tasks[a.task]
	if a.Cancelling {
		status.State = api.Cancelled
	} else if a.started {
		g.log().Warn("attempt interrupted", "id", a.ID, "task", status.Name, "attempt", a.number, "node", a.nodeName, "error", cause)
		a.failIfUnrepeatable(a.task)
	}
	g.sched.Failed(now, t, status.State == api.Waiting)
	g.sched.Retry(t)
	g.save(a.submission, a.task, nil)
}

func (s *submission) failIfUnrepeatable(task int) {
	if status := &s.tasks[task]; s.Spec.Tasks[task].Unrepeatable {
		status.State, status.Error = api.Failed, status.Error+", and it is not repeatable"
	}
}

func (g *Gateway) ended(now float64, a *attempt, r *runner.Result) {
	s, t, status := a.submission, &a.run.Tasks[a.task], &a.tasks[a.task]
	status.Process, status.Order, status.ExitCode, status.RuntimeS = "", "", r.ExitCode, r.Runtime.Seconds()
	switch {
	case r.Err == nil:
		status.State, status.OutputBytes = api.Succeeded, r.OutputBytes
		a.offerOutputs(r.OutputBytes)
		final, row := *status, g.learn(s, t, r)
		g.sched.Finished(now, t)
		g.store.Record(func(tx *store.Tx) (err error) {
			g.historySeq, err = tx.AddHistory(row)
			return errors.Join(err, tx.SaveTask(s.Seq, a.task, &final))
		}, nil)
		g.checkpoint(false)
	case s.Cancelling:
		status.State, status.Error = api.Cancelled, r.Err.Error()
		g.sched.Failed(now, t, false)
		g.save(s, a.task, nil)
	default:
		g.failed(now, a, r.Err)
	}
	g.metrics.attemptEnded(status.State)
	if g.config.AttemptEnded != nil {
		g.config.AttemptEnded(taskStatus(status), g.folder.log(s.ID, a.task, a.number))
	}
}

func (g *Gateway) failed(now float64, a *attempt, cause error) {
	t, status := &a.run.Tasks[a.task], &a.tasks[a.task]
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
	g.log().Warn("attempt failed", "id", a.ID, "task", status.Name, "attempt", status.Attempts, "error", cause, "retrying", again)
	g.sched.Failed(now, t, again)
	g.save(a.submission, a.task, nil)
}
