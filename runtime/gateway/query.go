package gateway

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// find reads the database, as every query does, so a client never sees what a crash could undo.
func (g *Gateway) find(id string) (*store.Workflow, error) {
	w, err := g.store.Workflow(id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refusal.NotFound.Errorf("there is no workflow %q; ended ones are removed after a time", id)
	}
	return w, err
}

func (g *Gateway) findTask(w *store.Workflow, name string) (int, store.Task, error) {
	position, status, err := g.store.TaskNamed(w.Seq, name)
	if errors.Is(err, store.ErrNotFound) {
		err = refusal.NotFound.Errorf("workflow %s has no task %q", w.ID, name)
	}
	return position, status, err
}

func (g *Gateway) unfinished(id string) *submission {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.submissions[id]
}

// Status returns a workflow with its tasks.
func (g *Gateway) Status(id string) (*api.Workflow, error) {
	w, err := g.find(id)
	if err != nil {
		return nil, err
	}
	tasks, err := g.store.Tasks(w.Seq)
	status := workflowStatus(w)
	status.Tasks = make([]api.Task, 0, len(tasks))
	for i := range tasks {
		status.Tasks = append(status.Tasks, taskStatus(&tasks[i]))
	}
	if !w.State.Ended() {
		status.Error = g.holdUp(id)
	}
	return status, err
}

// Graph returns a workflow's dependencies.
func (g *Gateway) Graph(id string) (graph api.Graph, err error) {
	w, err := g.find(id)
	if err != nil {
		return graph, err
	}
	s, err := g.load(*w)
	if err != nil {
		return graph, err
	}
	for i := range s.Spec.Tasks {
		graph.Parents = append(graph.Parents, append([]int{}, s.Spec.Tasks[i].Parents...))
	}
	return graph, nil
}

// Wait returns when a workflow has ended, or ctx has.
func (g *Gateway) Wait(ctx context.Context, id string) {
	if s := g.unfinished(id); s != nil {
		select {
		case <-s.done:
		case <-ctx.Done():
		}
	}
}

// List returns the newest workflows, or those before the one with a given id.
func (g *Gateway) List(beforeID string, limit int) (api.Workflows, error) {
	list, before := api.Workflows{Workflows: []api.Workflow{}}, int64(math.MaxInt64)
	if beforeID != "" {
		w, err := g.find(beforeID)
		if err != nil {
			return list, err
		}
		before = w.Seq
	}
	found, err := g.store.Latest(before, limit)
	for i := range found {
		list.Workflows = append(list.Workflows, *workflowStatus(&found[i]))
	}
	return list, err
}

// Cancel returns once the workflow is sure to stop. One that has ended stays as it is.
func (g *Gateway) Cancel(ctx context.Context, id string) error {
	w, err := g.find(id)
	if err != nil {
		return err
	}
	outcome := make(chan error, 1)
	g.event(func(now float64) {
		switch s := g.submissions[id]; {
		case g.draining:
			outcome <- store.ErrClosed
		case s == nil || s.ending:
			outcome <- nil
		default:
			g.cancel(now, s, w.Seq, func(err error) { outcome <- err })
		}
	})
	return await(ctx, outcome)
}

// OpenLog opens the log of one of a task's attempts, or with 0 of its latest. It
// returns nil if that attempt has printed nothing.
func (g *Gateway) OpenLog(id, task string, attempt int) (*os.File, error) {
	w, err := g.find(id)
	if err != nil {
		return nil, err
	}
	position, status, err := g.findTask(w, task)
	switch {
	case err != nil:
		return nil, err
	case attempt > status.Attempts:
		return nil, refusal.NotFound.Errorf("task %q has had %d attempts", task, status.Attempts)
	case attempt == 0:
		attempt = status.Attempts
	}
	f, err := os.Open(g.folder.log(id, position, attempt))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return f, err
}

// WriteHistory writes a line of JSON for each task that has succeeded, oldest first.
func (g *Gateway) WriteHistory(w io.Writer) error {
	return g.store.History(0, func(line []byte) error {
		_, err := w.Write(append(line, '\n'))
		return err
	})
}
