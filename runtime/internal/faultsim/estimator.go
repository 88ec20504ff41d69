package faultsim

import (
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
)

// fickleEstimator gives other needs whenever it is asked, some of them beyond every node.
type fickleEstimator struct{ world *world }

func (e fickleEstimator) Needs(*sched.Task) sched.Needs {
	peakBytes := pick(e.world, 0, 0, 0.4e9, 1.5e9, 100e9)
	return sched.Needs{Cores: pick(e.world, 0, 0, 2, 64), PeakBytes: peakBytes, MemoryBytes: 1.5 * peakBytes}
}

func (fickleEstimator) RunTimes(*sched.Task, []*cluster.Node, []float64) bool { return false }
func (fickleEstimator) Notice(string, float64, workflow.Usage, bool)          {}

func (fickleEstimator) Row(*sched.Task, *cluster.Node, float64) *workflow.HistoryRow {
	return &workflow.HistoryRow{}
}
