package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// Request is a submission.
type Request struct {
	Source string // names the text in messages
	Text   []byte
	Params []string // NAME=value
	// Key, if set, makes a repeat of the same request return the first one's id.
	Key string
	// NextFile, if set, returns each of the workflow's own files in turn, then io.EOF.
	NextFile func() (name string, content io.Reader, err error)
}

// Submit returns a workflow's id once the workflow is on the disk.
func (g *Gateway) Submit(r Request) (id string, err error) {
	spec, err := g.vet(r)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%d:%s%q", len(r.Text), r.Text, slices.Sorted(slices.Values(r.Params)))
	s := g.newSubmission(store.Workflow{Key: r.Key, Workflow: api.Workflow{
		ID: datadir.NewID(), Name: spec.Name, State: api.Queued, DeadlineS: spec.DeadlineS,
	}}, spec, store.Definition{Text: r.Text, Params: r.Params})

	// A repeat is answered even when the queue or the disk is full.
	if r.Key != "" {
		if first, err := g.store.WorkflowByKey(r.Key); err == nil {
			if err := g.receive(s, r, digest, false); err != nil {
				return "", err
			}
			return repeated(first, digest.Sum(nil))
		}
	}
	if err := g.reserve(s); err != nil {
		return "", err
	}
	if err = g.receive(s, r, digest, true); err == nil {
		err = g.keep(s, r.Text, digest.Sum(nil))
	}
	if err == nil && s.Seq != 0 {
		g.metrics.submitted.Inc()
		g.log().Debug("workflow submitted", "id", s.ID, "name", s.Name)
		g.revise(s)
		g.event(func(now float64) { g.resumeOne(now, now, s) })
		return s.ID, nil
	}

	executor.RemoveAll(s.dir)
	g.forget(s)
	if err != nil {
		return "", asDiskFull(err)
	}
	first, err := g.store.WorkflowByKey(r.Key) // its twin got there first
	if err != nil {
		return "", err
	}
	return repeated(first, s.RequestHash)
}

func repeated(first *store.Workflow, hash []byte) (string, error) {
	if !bytes.Equal(first.RequestHash, hash) {
		return "", api.Errorf(http.StatusUnprocessableEntity, "that Idempotency-Key was used for another request, which made workflow %s", first.ID)
	}
	return first.ID, nil
}

func (g *Gateway) vet(r Request) (*workflow.Workflow, error) {
	// Parsing takes a hundred times the text in memory, so large texts take turns.
	if len(r.Text) > 64<<10 {
		g.parsing.Lock()
		defer g.parsing.Unlock()
	}
	spec, err := Parse(r.Source, r.Text)
	if err != nil {
		return nil, api.Errorf(http.StatusBadRequest, "%v", err)
	}
	if limit := min(g.config.Limits.Tasks, g.config.Limits.QueuedTasks); len(spec.Tasks) > limit {
		return nil, api.Errorf(http.StatusRequestEntityTooLarge, "%s: it has %d tasks; the limit is %d", r.Source, len(spec.Tasks), limit)
	}
	if err := g.fits(spec); err != nil {
		return nil, api.Errorf(http.StatusBadRequest, "%v", err)
	}
	return spec, checkParams(spec, r.Params)
}

func (g *Gateway) fits(spec *workflow.Workflow) error {
	c, note := *g.cluster.Load(), ""
	if g.config.Agents.Listen == "" && slices.ContainsFunc(c.Nodes, isRemote) {
		c.Nodes, note = slices.DeleteFunc(slices.Clone(c.Nodes), isRemote), "; only local nodes run tasks"
	}
	if _, err := workflow.NewRanker(&c).Rank(spec); err != nil {
		return fmt.Errorf("%w%s", err, note)
	}
	return nil
}

func isRemote(n cluster.Node) bool { return !n.Local }

var errDiskFull = api.Errorf(http.StatusInsufficientStorage, "the gateway's disk is full, so it takes no new work; free some space and try again")

func asDiskFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || store.IsFull(err) {
		return errDiskFull
	}
	return err
}

// reserve takes a place in the queue.
func (g *Gateway) reserve(s *submission) error {
	if spare, err := g.folder.spareBytes(); err != nil || spare <= 0 {
		return cmp.Or(err, errDiskFull)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch limits := &g.config.Limits; {
	case g.draining:
		return store.ErrClosed
	case len(g.submissions) >= limits.QueuedWorkflows:
		return api.Errorf(http.StatusTooManyRequests, "the queue is at its limit of %d workflows; try again later", limits.QueuedWorkflows)
	case g.queuedTasks+len(s.spec.Tasks) > limits.QueuedTasks:
		return api.Errorf(http.StatusTooManyRequests, "the queue would pass its limit of %d tasks; try again later", limits.QueuedTasks)
	}
	g.remember(s)
	return nil
}

func (g *Gateway) remember(s *submission) {
	s.ctx, s.stop = context.WithCancelCause(g.lifetime)
	g.submissions[s.ID] = s
	g.queuedTasks += len(s.spec.Tasks)
}

func (g *Gateway) forget(s *submission) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.submissions, s.ID)
	g.queuedTasks -= len(s.spec.Tasks)
	s.stop(nil)
	close(s.done)
	g.release.Reset(releaseAfter)
}

func (g *Gateway) keep(s *submission, text, hash []byte) error {
	w, tasks := s.Workflow, make([]store.Task, len(s.spec.Tasks))
	for i := range tasks {
		tasks[i].Name, tasks[i].State = s.spec.Tasks[i].Name, api.Waiting
	}
	w.SubmittedAt, w.RequestHash = time.Now().UTC(), hash
	err := g.store.Try(func(tx *store.Tx) error {
		return tx.AddWorkflow(&w, store.Definition{Text: text, Params: s.params}, tasks)
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	s.Seq, s.SubmittedAt, s.RequestHash, s.tasks = w.Seq, w.SubmittedAt, hash, tasks
	return err
}
