package gateway

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// event reports something to the scheduler, and carries out all that follows from it.
func (g *Gateway) event(report func(now float64)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	report(now)
	for more := true; more; {
		g.decisions = g.decisions[:0]
		effects, err := g.sched.Step(now)
		if err != nil {
			panic(err) // the slot always gives an eligible node
		}
		g.apply(effects)
		// Every node is on this machine, so it is awake and has every file.
		for _, w := range effects.Wakes {
			g.sched.Woke(w.Node)
		}
		for _, x := range effects.Transfers {
			g.sched.Arrived(now, x)
		}
		more = len(effects.Wakes)+len(effects.Transfers) > 0
	}
}

// slotPolicy is the gateway as the scheduler's policy.
type slotPolicy Gateway

func (p *slotPolicy) Place(o *observation.Observation) (int, error) {
	g := (*Gateway)(p)
	g.slot.Sample(o)
	d := g.decide(o)
	g.decisions = append(g.decisions, d.By)
	return d.Node, nil
}

const keptAttempts = 20

func (g *Gateway) apply(e *sched.Effects) {
	for i, t := range e.Placed {
		s := g.scheduled[t.Workflow]
		status := &s.tasks[t.Index]
		if status.Error != "" {
			// A new slice, as records that are still queued share the old one.
			status.Earlier = append(slices.Clone(status.Earlier[max(0, len(status.Earlier)-keptAttempts+1):]), status.Attempt)
		}
		status.State = api.Queued
		status.Attempt = api.Attempt{Node: g.config.Cluster.Nodes[t.Node].Name, Policy: g.decisions[i].Name, PolicyVersion: g.decisions[i].Version}
		if t.State != sched.Running { // or else its start, a moment from now, records it
			g.save(s, t.Index, nil)
		}
	}
	for _, t := range e.Started {
		if !g.draining {
			g.launch(g.scheduled[t.Workflow], t)
		}
	}
	for _, t := range e.Skipped {
		g.skip(g.scheduled[t.Workflow], t.Index)
	}
	for _, w := range e.Ended {
		g.conclude(g.scheduled[w])
		delete(g.scheduled, w)
	}
}

// save queues a task's present state for the record.
func (g *Gateway) save(s *submission, task int, after func(error)) {
	status := s.tasks[task]
	g.store.Record(func(tx *store.Tx) error { return tx.SaveTask(s.Seq, task, &status) }, after)
}

func (g *Gateway) skip(s *submission, task int) {
	if status := &s.tasks[task]; !status.State.Ended() {
		if status.State = api.Skipped; s.Cancelling {
			status.State = api.Cancelled
		}
		g.save(s, task, nil)
	}
}

// admit hands a stored workflow to the scheduler, with the tasks that have already ended.
func (g *Gateway) admit(now, submittedAt float64, s *submission) {
	var err error
	if s.run, err = g.sched.Submit(now, s.spec, submittedAt, s.DeadlineS); err != nil {
		panic(err) // it fits the local nodes, so it fits the cluster
	}
	g.scheduled[s.run] = s
	for _, i := range s.spec.Order() {
		if state := s.tasks[i].State; state == api.Succeeded || state == api.Failed {
			g.sched.Restore(now, &s.run.Tasks[i], g.nodeNamed(s.tasks[i].Node), state == api.Succeeded)
		}
	}
	if s.Cancelling {
		g.sched.Cancel(now, s.run)
	}
}

// nodeNamed takes the first local node for one that has left the cluster.
func (g *Gateway) nodeNamed(name string) int {
	c := g.config.Cluster
	if i := slices.IndexFunc(c.Nodes, func(n cluster.Node) bool { return n.Name == name }); i >= 0 {
		return i
	}
	return c.Home()
}

var errCancelled = errors.New("it was cancelled")

// cancel stops a workflow, and calls after once that is on the disk. It takes the
// Seq, as a client may have seen a workflow that Submit has yet to admit.
func (g *Gateway) cancel(now float64, s *submission, seq int64, after func(error)) {
	s.Cancelling = true
	g.store.Record(func(tx *store.Tx) error { return tx.MarkCancelling(seq) }, after)
	s.stop(errCancelled)
	if s.run != nil {
		g.sched.Cancel(now, s.run)
	} else if s.held {
		for i := range s.tasks {
			g.skip(s, i)
		}
		g.conclude(s)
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
	if s.run == nil || s.run.Incomplete {
		if end.State = api.Failed; s.Cancelling {
			end.State = api.Cancelled
		}
	}
	if s.DeadlineS > 0 {
		end.DeadlineMet = new(s.run != nil && s.run.MeetsDeadline(g.now()))
	}
	record := func() {
		bytes, uptimeS := treeBytes(s.dir)+int64(s.textBytes+rowBytes*(1+len(s.tasks))), g.uptimeS()
		g.store.Record(func(tx *store.Tx) error { return tx.EndWorkflow(&end, uptimeS, bytes) }, func(err error) {
			if err == nil {
				g.metrics.workflowEnded(&end.Workflow)
				g.log().Info("workflow ended", "id", end.ID, "name", end.Name, "state", end.State)
				g.forget(s)
				g.retention.added(bytes, g.config.RetainBytes)
			}
		})
	}
	g.background.Go(func() {
		if end.State == api.Succeeded && len(s.spec.Files) > 0 && g.committed(g.lifetime, func(*store.Tx) error { return nil }) == nil {
			for i := range s.spec.Files {
				if !s.isFinal(i) {
					executor.RemoveAll(s.stored(i))
				}
			}
		}
		record()
	})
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
