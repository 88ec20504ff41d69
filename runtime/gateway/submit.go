package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/runner"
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

	stored bool // it is a schedule's, which was checked when it was applied
}

// Submit returns a workflow's id once the workflow is on the disk. One with a schedule runs once, now.
func (g *Gateway) Submit(r Request) (id string, err error) {
	s, err := g.prepareSubmission(datadir.NewID(), r)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%d:%s%q", len(r.Text), r.Text, slices.Sorted(slices.Values(r.Params)))
	receive := func(keep bool) error {
		err := g.receive(s.Layout, r, digest, keep)
		s.RequestHash = digest.Sum(nil)
		return err
	}
	// A repeat is answered even when the queue or the disk is full.
	var first *store.Workflow
	if r.Key != "" {
		first, _ = g.store.WorkflowByKey(r.Key) // the commit looks again
	}
	if first != nil {
		err = receive(false)
	} else if err = g.admit(s, func() error { return receive(true) }, store.NoChange); err == nil {
		return s.ID, nil
	} else if errors.Is(err, store.ErrKeyTaken) { // its twin got there first
		first, err = g.store.WorkflowByKey(r.Key)
	}
	if err != nil {
		return "", err
	} else if !bytes.Equal(first.RequestHash, s.RequestHash) {
		return "", refusal.Unusable.Errorf("that Idempotency-Key was used for another request, which made workflow %s", first.ID)
	}
	return first.ID, nil
}

func (g *Gateway) prepareSubmission(id string, r Request) (*submission, error) {
	_, spec, nodes, err := g.vet(r)
	if err != nil {
		return nil, err
	}
	return g.newSubmission(store.Workflow{Key: r.Key, RequestHash: []byte{},
		ID: id, Name: spec.Name, State: api.Queued, DeadlineS: spec.DeadlineS,
	}, spec, store.Definition{Text: r.Text, Params: r.Params, Nodes: nodes}), nil
}

// vet returns a workflow as it was written, and as it is to run on the nodes that there now are.
func (g *Gateway) vet(r Request) (written, spec *workflow.Workflow, nodes workflow.NodeItems, err error) {
	// Parsing takes a hundred times the text in memory, so large texts take turns.
	if len(r.Text) > 64<<10 {
		g.parsing.Lock()
		defer g.parsing.Unlock()
	}
	limit := min(g.config.Limits.Tasks, g.config.Limits.QueuedTasks, workflow.MaxTasks)
	c, note := g.usableCluster()
	if r.stored {
		written, err = formats.ParseStoredWorkflow(r.Source, r.Text)
	} else if written, err = Parse(r.Source, r.Text); err == nil {
		err = written.CheckVariables(r.Params)
	}
	if err == nil {
		nodes, err = written.NodeItems(c)
	}
	if err == nil {
		spec, err = written.Expand(nodes, limit)
	}
	if err == nil && len(spec.Tasks) > limit {
		err = fmt.Errorf("%s: with %d tasks, %w: %d", r.Source, len(spec.Tasks), workflow.ErrTooLarge, limit)
	} else if err == nil {
		if _, err = workflow.NewRanker(c).Rank(spec); err != nil {
			err = fmt.Errorf("%w%s", err, note)
		} else if !r.stored {
			err = spec.CheckNames()
		}
	}
	if errors.Is(err, workflow.ErrTooLarge) {
		return nil, nil, nil, refusal.TooLarge.Errorf("%v", err)
	} else if err != nil {
		return nil, nil, nil, refusal.Invalid.Errorf("%v", err)
	}
	return written, spec, nodes, checkParams(spec, r.Params)
}

// usableCluster leaves out, with a note, the nodes that no agent could ever serve.
func (g *Gateway) usableCluster() (_ *cluster.Cluster, note string) {
	c, isRemote := *g.cluster.Load(), func(n cluster.Node) bool { return !n.Local }
	if g.config.Agents.Listen == "" && slices.ContainsFunc(c.Nodes, isRemote) {
		c.Nodes, note = slices.DeleteFunc(slices.Clone(c.Nodes), isRemote), "; only local nodes run tasks"
	}
	return &c, note
}

// admit has a workflow's files put in place, stores it together with another change, and sets it going.
func (g *Gateway) admit(s *submission, provideFiles func() error, also store.Change) (err error) {
	if err := g.reserve(s); err != nil {
		return err
	}
	if err = provideFiles(); err == nil {
		err = g.linkPublished(s)
	}
	if err == nil && s.HasOwnFiles() {
		err = s.Sync(s.Dir)
	}
	if err == nil {
		err = g.keep(s, also)
	}
	if err != nil {
		durable.RemoveAll(s.Dir)
		g.forget(s)
		return store.AsDiskFull(err)
	}
	g.metrics.submitted.Inc()
	g.log().Debug("workflow submitted", "id", s.ID, "name", s.Name)
	g.revise(s)
	g.event(func(now float64) { g.begin(now, now, s) })
	return nil
}

// reserve takes a place in the queue.
func (g *Gateway) reserve(s *submission) error {
	if spare, err := g.folder.spareBytes(); err != nil || spare <= 0 {
		return cmp.Or(err, refusal.ErrDiskFull)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch limits := &g.config.Limits; {
	case g.draining:
		return store.ErrClosed
	case g.submissions[s.ID] != nil:
		return refusal.Conflict.Errorf("workflow %s is under way", s.ID)
	case len(g.submissions) >= limits.QueuedWorkflows:
		return refusal.Busy.Errorf("the queue is at its limit of %d workflows; try again later", limits.QueuedWorkflows)
	case g.queuedTasks+len(s.Spec.Tasks) > limits.QueuedTasks:
		return refusal.Busy.Errorf("the queue would pass its limit of %d tasks; try again later", limits.QueuedTasks)
	}
	g.remember(s)
	return nil
}

func (g *Gateway) remember(s *submission) {
	s.ctx, s.stop = context.WithCancelCause(g.lifetime)
	g.submissions[s.ID] = s
	g.queuedTasks += len(s.Spec.Tasks)
}

func (g *Gateway) forget(s *submission) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.submissions, s.ID)
	g.queuedTasks -= len(s.Spec.Tasks)
	s.stop(nil)
	close(s.done)
	g.release.Reset(releaseAfter)
}

func (g *Gateway) keep(s *submission, also store.Change) error {
	w, tasks := store.Workflow{ID: s.ID, Name: s.Name, State: api.Queued, DeadlineS: s.DeadlineS, AdmittedUptimeS: g.uptimeS()}, make([]store.Task, len(s.Spec.Tasks))
	for i := range tasks {
		tasks[i].Name, tasks[i].State = s.Spec.Tasks[i].Name, api.Waiting
	}
	for i := range s.Spec.Files {
		if s.Spec.Files[i].Producer == workflow.NoTask {
			s.definition.Sizes = append(s.definition.Sizes, runner.Size(s.Stored(i)))
		}
	}
	w.Key, w.RequestHash, w.ScheduledAt, w.SubmittedAt = s.Key, s.RequestHash, s.ScheduledAt, time.Now().UTC()
	err := g.store.Try(func(tx *store.Tx) error {
		if err := tx.AddWorkflow(&w, s.definition, tasks); err != nil || w.Seq == 0 {
			return err
		}
		return also(tx)
	})
	if err == nil && w.Seq == 0 {
		return store.ErrKeyTaken
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	s.AdmittedUptimeS = w.AdmittedUptimeS
	s.Seq, s.SubmittedAt, s.tasks, s.definition.Text = w.Seq, w.SubmittedAt, tasks, nil
	return err
}
