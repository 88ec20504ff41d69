package gateway

import (
	"cmp"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/formats/historyjson"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// startEstimator restores the last checkpoint, opens the rollout, and learns the rows since.
func (g *Gateway) startEstimator() error {
	const mostRows = 20_000 // reached only by a history that has never had a checkpoint
	shared, seq, err := g.store.Estimates(mostRows)
	if err != nil {
		return err
	}
	g.historySeq, err = g.store.LastHistorySeq()
	if err != nil {
		return err
	}
	auto, err := estimator.Restore(shared, estimator.Archive{Type: g.store.TaskType, Fault: func(name string, err error) {
		g.log().Error("what was learned of a type cannot be read", "type", name, "error", err)
	}})
	if err != nil {
		return err
	}
	g.estimates = &estimator.Planner{Auto: auto, Epoch: g.began}
	g.sched.UseEstimator(g.estimates)
	if err := g.openRollout(); err != nil { // so that the trained estimator sees the rows too
		return err
	}
	err = g.store.History(seq, func(line []byte) error {
		if row, err := historyjson.Parse(line); err == nil { // a row that is out of range teaches nothing
			auto.Learn(row)
		}
		return nil
	})
	g.checkpoint(false)
	return err
}

// checkpoint is called under the gateway's lock, or when no task can end, so that it
// takes its true place among the history's rows.
func (g *Gateway) checkpoint(force bool) {
	if c := g.estimates.Checkpoint(force); c != nil {
		g.store.Record(func(tx *store.Tx) error { return tx.SaveEstimates(c, g.historySeq) }, func(err error) {
			if err == nil {
				c.Stored()
			}
		})
	}
}

// revise gives a workflow the real sizes of the files that exist, and learned run times and sizes for the rest.
func (g *Gateway) revise(s *submission) {
	s.useMeasuredSizes()
	g.estimates.Revise(s.Spec, s.SubmittedAt, true)
	s.useMeasuredSizes()
}

func (s *submission) useMeasuredSizes() {
	sizes := s.definition.Sizes
	for i := range s.Spec.Files {
		if f := &s.Spec.Files[i]; f.Producer == workflow.NoTask && len(sizes) > 0 {
			f.Bytes, sizes = float64(sizes[0]), sizes[1:]
		} else if f.Producer == workflow.NoTask { // it was stored before sizes were
			f.Bytes = cmp.Or(float64(runner.Size(s.Stored(i))), f.Bytes)
		}
	}
	for i := range s.tasks {
		for k, bytes := range s.tasks[i].OutputBytes {
			s.Spec.Files[s.Spec.Tasks[i].Outputs[k]].Bytes = float64(bytes)
		}
	}
}

// learn takes in an attempt that succeeded, and returns its row of the history.
func (g *Gateway) learn(s *submission, t *sched.Task, r *runner.Result) *workflow.HistoryRow {
	s.Spec.Recount(t.Index)
	row := g.estimates.Row(t, g.nodes[t.Node].Node, r.Runtime.Seconds())
	row.Submitted, row.InputBytes, row.OutputBytes, row.Usage = s.SubmittedAt, float64(r.InputBytes), new(t.Spec.OutputBytes), r.Usage
	g.estimates.Learn(row)
	return row
}
