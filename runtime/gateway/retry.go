package gateway

import (
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// Retry runs a workflow that failed or was cancelled again, from the tasks that did not succeed.
func (g *Gateway) Retry(id string) error {
	release := g.retention.Hold(id)
	defer release()
	w, err := g.find(id)
	if err != nil {
		return err
	} else if w.State != api.Failed && w.State != api.Cancelled {
		return refusal.Conflict.Errorf("workflow %s is %s; only one that failed or was cancelled can be retried", id, w.State)
	}
	w.State, w.Cancelling, w.Error, w.EndedAt, w.DeadlineMet, w.RetriedAt = api.Running, false, "", time.Time{}, nil, time.Now().UTC()
	w.AdmittedUptimeS = g.uptimeS()
	s, err := g.load(*w)
	if err != nil {
		return err
	}
	// A gather that went ahead without a task runs again after it.
	again := make([]bool, len(s.tasks))
	for i := range s.tasks {
		if s.tasks[i].State != api.Succeeded && !again[i] {
			s.descendants(i, again)
		}
	}
	for i := range s.tasks {
		if status := &s.tasks[i]; again[i] && (status.State != api.Succeeded || !s.Spec.Tasks[i].Unrepeatable) {
			status.State, status.Failures, status.OutputBytes = api.Waiting, 0, nil
		} else if again[i] {
			return refusal.Conflict.Errorf("task %q is not repeatable, and has succeeded after a task that would run again", status.Name)
		}
	}
	if err := g.reserve(s); err != nil {
		return err
	}
	var freed int64
	err = g.store.Try(func(tx *store.Tx) (err error) {
		freed, err = tx.Reopen(w)
		for i := 0; i < len(s.tasks) && err == nil; i++ {
			if again[i] {
				err = tx.SaveTask(s.Seq, i, &s.tasks[i])
			}
		}
		return err
	})
	if err != nil {
		g.forget(s)
		return store.AsDiskFull(err)
	}
	g.retention.Reopened(freed)
	g.log().Info("workflow retried", "id", id, "name", s.Name)
	g.revise(s)
	s.lookOnDisk()
	g.event(func(now float64) { g.takeUp(now, s) })
	return nil
}
