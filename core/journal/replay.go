package journal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
)

// Replay feeds a journal to a scheduler, and calls decided at each placement with the
// observation that it makes and with what was recorded. The recorded choice stands. It fails
// if an observation is not the one that the driver saw. next returns io.EOF at the end.
func Replay(next func() (*Entry, error), decided func(o *observation.Observation, recorded *Entry)) (err error) {
	r := &player{next: next, decided: decided}
	defer func() {
		// A scheduler trusts its driver, so entries that no driver would write can make it panic.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the entry does not follow from those before it (%v)", fault)
		}
	}()
	for expected := "new"; r.err == nil; expected = "" {
		if e := r.read(expected); e != nil {
			r.play(e)
		}
	}
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

type player struct {
	*sched.Scheduler
	next      func() (*Entry, error)
	decided   func(*observation.Observation, *Entry)
	err       error
	workflows map[int]*sched.Workflow
	transfers map[int]*sched.Transfer
	sent      int
}

func (r *player) read(op string) (e *Entry) {
	if r.err == nil {
		e, r.err = r.next()
	}
	if r.err == nil && op != "" && e.Op != op {
		r.err = fmt.Errorf("it has the entry %q where a journal would have %q", e.Op, op)
	}
	if r.err != nil {
		return nil
	}
	return e
}

func (r *player) task(e *Entry) *sched.Task {
	w := r.workflows[e.Workflow]
	for k, f := range w.Spec.Tasks[e.Task].Outputs {
		w.Spec.Files[f].Bytes = e.OutputBytes[k]
	}
	return &w.Tasks[e.Task]
}

func (r *player) RunTimes(t *sched.Task, _ []*cluster.Node, runS []float64) bool {
	e := r.read("estimated")
	if e == nil {
		return false
	}
	r.task(e)
	t.Workflow.Spec.Recount(t.Index)
	copy(runS, e.RunS)
	return e.Flag
}

func (r *player) Place(o *observation.Observation) (int, error) {
	e := r.read("decided")
	if e == nil {
		return 0, r.err
	} else if e.Observed != crc32.ChecksumIEEE(o.Bytes()) {
		return 0, errors.New("the observation is not the one that was recorded; replay with the same Verge, on the same kind of processor")
	}
	r.decided(o, e)
	return e.Node, nil
}

func (r *player) step(now float64) {
	effects, err := r.Step(now)
	if r.err = err; err != nil {
		return
	}
	for _, x := range effects.Transfers {
		r.transfers[r.sent], r.sent = x, r.sent+1
	}
	for _, w := range effects.Ended {
		delete(r.workflows, w.Seq)
	}
}

func (r *player) play(e *Entry) {
	switch e.Op {
	case "new":
		if e.Format != Format {
			r.err = fmt.Errorf("its format is %d, and this Verge reads %d", e.Format, Format)
		}
		r.Scheduler, r.workflows, r.transfers, r.sent = sched.New(&cluster.Cluster{}, r, e.Seed), map[int]*sched.Workflow{}, map[int]*sched.Transfer{}, 0
		r.UseEstimator(r)
	case "step":
		r.step(e.At)
	case "reconfigure":
		r.Reconfigure(e.At, e.Cluster)
	case "resume":
		if r.err = e.Spec.Link(); r.err == nil {
			for i := range e.Spec.Tasks {
				e.Spec.Recount(i)
			}
			w := r.Resume(e.At, e.Spec, e.Value, e.Spec.DeadlineS, e.Past)
			r.workflows[w.Seq] = w
		}
	case "withdraw":
		r.Withdraw(e.At, r.workflows[e.Workflow])
		delete(r.workflows, e.Workflow)
	case "cancel":
		r.Cancel(e.At, r.workflows[e.Workflow])
	case "finished":
		r.Finished(e.At, r.task(e))
	case "failed":
		r.Failed(e.At, r.task(e), e.Flag)
	case "abandon":
		r.Abandon(e.At, r.task(e))
	case "retry":
		r.Retry(r.task(e))
	case "arrived":
		r.Arrived(e.At, r.transfers[e.Transfer])
		delete(r.transfers, e.Transfer)
	case "woke":
		r.Woke(e.Node)
	case "hold":
		r.Hold(e.At, e.Node)
	case "release":
		r.Release(e.At, e.Node)
	case "available":
		r.SetAvailable(e.At, e.Node, e.Flag)
	case "foreign":
		r.SetForeignLoad(e.Node, e.Value)
	case "day":
		r.BeginDay(e.At, e.Value)
	default:
		r.err = fmt.Errorf("%q is not expected here", e.Op)
	}
}
