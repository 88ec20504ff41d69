package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

var errCancelled = errors.New("it was cancelled")

// cancel stops a workflow, and calls after once that is on the disk. It takes the
// Seq, as a client may have seen a workflow that Submit has yet to admit.
func (g *Gateway) cancel(now float64, s *submission, seq int64, after func(error)) {
	s.Cancelling = true
	g.store.Record(func(tx *store.Tx) error { return tx.MarkCancelling(seq) }, after)
	s.stop(errCancelled)
	if s.run != nil {
		g.sched.Cancel(now, s.run)
	}
}

// rowBytes is about what the database spends on a task, and on a workflow apart from its text.
const rowBytes = 300

// conclude records a workflow's end. If it succeeded, all but its final outputs and
// logs are removed first, once no task could need them again.
func (g *Gateway) conclude(s *submission) {
	s.ending = true
	end := s.Workflow
	end.State, end.EndedAt, end.Error = api.Succeeded, time.Now().UTC(), ""
	if s.run.Incomplete || s.Cancelling && s.lacksFinalOutput() {
		if end.State = api.Failed; s.Cancelling {
			end.State = api.Cancelled
		}
	}
	if s.DeadlineS > 0 {
		end.DeadlineMet = new(end.State == api.Succeeded && s.run.MeetsDeadline(g.now()))
	}
	g.background.Go(func() {
		if end.State == api.Succeeded && len(s.spec.Files) > 0 && g.committed(g.lifetime, store.NoChange) == nil {
			for i := range s.spec.Files {
				if !s.isFinal(i) {
					executor.RemoveAll(s.stored(i))
					executor.RemoveAll(depot.Packed(s.stored(i)))
				}
			}
		}
		bytes, uptimeS := treeBytes(s.dir)+int64(s.textBytes+rowBytes*(1+len(s.tasks))), g.uptimeS()
		g.store.Record(func(tx *store.Tx) error { return tx.EndWorkflow(&end, uptimeS, bytes) }, func(err error) {
			if err == nil {
				g.metrics.workflowEnded(&end.Workflow)
				g.log().Info("workflow ended", "id", end.ID, "name", end.Name, "state", end.State)
				g.forget(s)
				g.retention.added(bytes, g.config.RetainBytes)
			}
		})
	})
}

func (s *submission) lacksFinalOutput() bool {
	for i := range s.files {
		if s.isFinal(i) && !s.files[i].isAt(nil) {
			return true
		}
	}
	return false
}

// committed records a change, and waits until it and all before it are on the disk.
func (g *Gateway) committed(ctx context.Context, change store.Change) error {
	outcome := make(chan error, 1)
	g.store.Record(change, func(err error) { outcome <- err })
	return await(ctx, outcome)
}

func await(ctx context.Context, outcome <-chan error) error {
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
