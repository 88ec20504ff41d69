package gateway

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// recover reads the workflows that the last gateway left unfinished, and returns
// once every process that it left has gone.
func (g *Gateway) recover() error {
	unfinished, err := g.store.Unfinished()
	if err != nil {
		return err
	}
	submissions := make([]*submission, len(unfinished))
	for i, w := range unfinished {
		if submissions[i], err = g.load(w); err != nil {
			return fmt.Errorf("taking up workflow %s: %w", w.ID, err)
		}
		g.interrupt(submissions[i])
		g.revise(submissions[i])
	}
	for _, name := range list(g.folder.work) {
		executor.RemoveAll(filepath.Join(g.folder.work, name))
	}
	g.recovered = submissions
	return nil
}

func (g *Gateway) resume() {
	g.event(func(now float64) {
		if len(g.recovered) > 0 {
			g.log().Info("taking up unfinished workflows", "count", len(g.recovered))
		}
		for _, s := range g.recovered {
			g.remember(s)
			if err := g.fits(s.spec); err == nil {
				g.admit(now, now-max(time.Since(s.SubmittedAt).Seconds(), 0), s)
			} else {
				g.hold(now, s, err)
			}
		}
		g.recovered = nil
	})
}

// hold keeps a workflow that no longer fits for a start with the right cluster file.
func (g *Gateway) hold(now float64, s *submission, cause error) {
	s.held, s.Error = true, fmt.Sprintf("held until the gateway starts with a cluster that it fits: %v", cause)
	g.log().Error("workflow held", "id", s.ID, "error", cause)
	if s.Cancelling {
		g.cancel(now, s, s.Seq, nil)
	}
}

// load reads a stored workflow.
func (g *Gateway) load(w store.Workflow) (*submission, error) {
	definition, err := g.store.Definition(w.Seq)
	if err != nil {
		return nil, err
	}
	spec, err := Parse("workflow "+w.ID, definition.Text)
	if err != nil {
		return nil, err
	}
	spec.Name = w.Name
	s := g.newSubmission(w, spec, definition)
	if s.tasks, err = g.store.Tasks(w.Seq); err != nil {
		return nil, err
	}
	if len(s.tasks) != len(spec.Tasks) {
		return nil, fmt.Errorf("the database holds %d of its %d tasks", len(s.tasks), len(spec.Tasks))
	}
	return s, nil
}

// interrupt ends the attempts that the record shows as running.
func (g *Gateway) interrupt(s *submission) {
	for i := range s.tasks {
		status := &s.tasks[i]
		if status.State != api.Running {
			continue
		}
		executor.KillSurvivors(status.Process, attemptID(s.ID, i, status.Attempts))
		status.State, status.Error, status.Process = api.Waiting, errInterrupted.Error(), executor.Process{}
		if s.spec.Tasks[i].Unrepeatable && !s.Cancelling {
			status.State, status.Error = api.Failed, status.Error+", and it is not repeatable"
		}
		g.save(s, i, nil)
	}
}
