package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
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
const rowBytes = 400

// conclude records a workflow's end. If it succeeded, its outputs are published first, and
// all but its final outputs and logs are removed, once no task could need them again.
func (g *Gateway) conclude(now float64, s *submission) {
	s.ending = true
	s.stopTimers()
	end := s.Workflow
	end.State, end.EndedAt, end.Error = api.Succeeded, time.Now().UTC(), s.failures()
	if s.run.Incomplete || s.Cancelling && s.lacksFinalOutput() {
		if end.State = api.Failed; s.Cancelling {
			end.State, end.Error = api.Cancelled, ""
		}
	}
	inTime, told := s.run.MeetsDeadline(now), s.toldLate
	g.background.Go(func() {
		published := store.Change(store.NoChange)
		if end.State == api.Succeeded && (len(s.Spec.Files) > 0 || s.Spec.Publish != nil) {
			if g.store.Commit(g.lifetime, store.NoChange) != nil {
				return // the next gateway ends it
			}
			var err error
			if published, err = g.publish(s); err != nil {
				end.State, end.Error = api.Failed, "publishing its outputs: "+err.Error()
			} else {
				s.RemoveIntermediates()
			}
		}
		if s.DeadlineS > 0 {
			end.DeadlineMet = new(inTime && end.State == api.Succeeded)
		}
		bytes, uptimeS, notices := datadir.DiskBytes(s.Dir)+int64(s.textBytes+rowBytes*(1+len(s.tasks))), g.uptimeS(), g.noticeEnd(s, workflowStatus(&end), told)
		g.store.Record(func(tx *store.Tx) error {
			return errors.Join(tx.EndWorkflow(&end, uptimeS, bytes), published(tx), notices(tx))
		}, func(err error) {
			if err == nil {
				g.Trend.AddWorkflow(end.DeadlineMet)
				g.metrics.workflowEnded(workflowStatus(&end))
				g.log().Info("workflow ended", "id", end.ID, "name", end.Name, "state", end.State)
				g.retention.Ended(end.ID, end.State, bytes)
				g.forget(s)
				if s.Spec.OnFailure != nil {
					g.notifier.Wake()
				}
			}
		})
	})
}

// failures sums up the tasks that have failed, if any have.
func (s *submission) failures() (text string) {
	count := 0
	for i := range s.tasks {
		if t := &s.tasks[i]; t.State == api.Failed {
			if count++; count == 1 {
				text = fmt.Sprintf("task %q: %s", t.Name, t.Error)
			}
		}
	}
	if count > 1 {
		text += fmt.Sprintf("; %d more failed too", count-1)
	}
	return text
}

func (s *submission) lacksFinalOutput() bool {
	for i := range s.files {
		if s.Spec.Files[i].IsFinal() && !s.files[i].isAt(nil) && s.tasks[s.Spec.Files[i].Producer].State != api.Failed {
			return true
		}
	}
	return false
}

func await(ctx context.Context, outcome <-chan error) error {
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
