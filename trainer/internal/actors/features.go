package actors

import (
	"unsafe"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/trainer/internal/graph"
	"github.com/verge-runtime/verge/trainer/internal/matmul"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

type (
	task = observation.Task
	node = observation.Node
)

// A feature is the ratio of two quantities in the same unit, squashed into (-1, 1)
// as over / (|over| + |under|). Having no unit, it means the same on any cluster and
// at any time scale.
//
// Both must be linear in the columns, with no constant term: their coefficients are
// found by probing, so that this one list gives both the trainer's inputs and the
// ONNX graph's. Constants are written as multiples of Eligible, which is 1 on every
// node that matters.
type feature func(t *task, n *node) (over, under float32)

// left is the least time in which the workflow could still end.
func left(t *task) float32 { return t.BestFinishS + t.PathAfterS }

// margin is the slack left to the workflow's deadline if all goes well after this task.
func margin(t *task, n *node) float32 { return t.WorkflowDeadlineS - n.FinishS - t.PathAfterS }

var features = [...]feature{
	// Time.
	func(t *task, n *node) (float32, float32) { return n.FinishS - t.BestFinishS, left(t) / 4 },
	func(t *task, n *node) (float32, float32) { return n.FinishS - t.BestFinishS, left(t) / 40 },
	func(t *task, n *node) (float32, float32) { return margin(t, n), left(t) / 2 },
	func(t *task, n *node) (float32, float32) { return margin(t, n), left(t) / 20 },
	func(t *task, n *node) (float32, float32) {
		return t.WorkflowDeadlineS - n.FinishS - t.RankS, left(t) / 4
	},
	func(t *task, n *node) (float32, float32) { return margin(t, n), left(t) / 1000 },
	func(t *task, n *node) (float32, float32) { return n.FinishS - t.BestFinishS, left(t) / 2000 },
	func(t *task, _ *node) (float32, float32) { return t.PathAfterS, t.BestFinishS },
	func(t *task, n *node) (float32, float32) {
		return n.FinishS - t.BestFinishS, (t.WorkflowDeadlineS - left(t)) / 4
	},
	func(_ *task, n *node) (float32, float32) { return n.TransferS, n.RunS / 4 },
	func(_ *task, n *node) (float32, float32) { return n.WaitS, n.RunS / 2 },
	func(t *task, n *node) (float32, float32) { return n.OutputS, left(t) / 10 },
	func(t *task, n *node) (float32, float32) { return t.BestSpeed - n.Speed, t.BestSpeed / 3 },

	// Energy.
	func(t *task, n *node) (float32, float32) { return n.AddedEnergyJ - t.LeastEnergyJ, 2 * t.LeastEnergyJ },
	func(t *task, n *node) (float32, float32) { return n.AddedEnergyJ - t.LeastEnergyJ, t.FloorEnergyJ / 4 },
	func(t *task, n *node) (float32, float32) { return n.FullEnergyJ - t.FloorEnergyJ, t.FloorEnergyJ / 2 },
	func(_ *task, n *node) (float32, float32) { return n.AddedEnergyJ - n.FullEnergyJ, n.FullEnergyJ },
	func(_ *task, n *node) (float32, float32) { return n.IdleWatts - n.BaseWatts, n.BusyWatts / 3 },
	func(t *task, n *node) (float32, float32) { return t.BaseWatts, n.BusyWatts },

	// The node's state.
	func(_ *task, n *node) (float32, float32) { return n.Asleep, n.Eligible / 4 },
	func(_ *task, n *node) (float32, float32) { return n.ClaimedCores, n.Cores / 2 },
	func(t *task, n *node) (float32, float32) { return n.Cores - n.ClaimedCores - t.Cores, 6 * t.Cores },
	func(_ *task, n *node) (float32, float32) { return n.AwakeS - n.FinishS, n.RunS },

	// The work still to come.
	func(t *task, n *node) (float32, float32) { return t.LoadCores, n.Cores },
	func(t *task, _ *node) (float32, float32) { return t.LoadCores, t.CapacityCores / 4 },
	func(t *task, _ *node) (float32, float32) { return t.WorkAfterCoreS, 8 * left(t) },
	func(t *task, _ *node) (float32, float32) { return t.ReadyCoreS, 8 * t.RuntimeS },
	func(t *task, n *node) (float32, float32) { return t.Children, 2 * n.Eligible },
	func(t *task, n *node) (float32, float32) { return t.Priority, n.Eligible },

	// How pressed the cluster is.
	func(t *task, _ *node) (float32, float32) { return t.MeanStartS, left(t) / 5 },
	func(t *task, n *node) (float32, float32) { return t.MissRate - n.Eligible/16, n.Eligible / 16 },
	func(t *task, n *node) (float32, float32) { return t.DelayShare, n.Eligible / 10 },
}

const (
	featureCount = len(features)
	// tiny keeps 0/0 out of the ratios.
	tiny = 1e-9
)

// coefficients holds the features as matrices, with a row for each column of the
// observation. A row has every feature's over, then every feature's under.
var coefficients = probeFeatures()

type featureMatrices struct{ task, node []float32 }

func probeFeatures() (m featureMatrices) {
	probe := func(t *task, n *node) []float32 {
		row := make([]float32, 2*featureCount)
		for i, f := range features {
			row[i], row[featureCount+i] = f(t, n)
		}
		return row
	}
	for c := range observation.TaskColumns {
		var t [observation.TaskColumns]float32
		t[c] = 1
		m.task = append(m.task, probe((*task)(unsafe.Pointer(&t)), &node{})...)
	}
	for c := range observation.NodeColumns {
		var n [observation.NodeColumns]float32
		n[c] = 1
		m.node = append(m.node, probe(&task{}, (*node)(unsafe.Pointer(&n)))...)
	}
	return m
}

// featurizer computes features in Go.
type featurizer struct {
	scratch matmul.Scratch
	shared  [2 * featureCount]float32
	sums    []float32
}

// compute returns a row of features for each of the nodes' rows, reusing out.
func (f *featurizer) compute(out, taskRow, nodeRows []float32) []float32 {
	const width = 2 * featureCount
	rows := len(nodeRows) / observation.NodeColumns
	f.sums, out = nn.Resize(f.sums, rows*width), nn.Resize(out, rows*featureCount)
	f.scratch.Run(&matmul.Product{M: 1, N: width, K: observation.TaskColumns, A: taskRow, B: coefficients.task, C: f.shared[:]})
	f.scratch.Run(&matmul.Product{M: rows, N: width, K: observation.NodeColumns, A: nodeRows, B: coefficients.node, Bias: f.shared[:], C: f.sums})
	for r := range rows {
		sums, row := (*[width]float32)(f.sums[r*width:]), (*[featureCount]float32)(out[r*featureCount:])
		for i := range row {
			row[i] = sums[i] / (abs(sums[i]) + (abs(sums[featureCount+i]) + tiny))
		}
	}
	return out
}

// exportFeatures adds what compute does to a graph.
func exportFeatures(g graph.Graph, taskRow, nodeRows string) string {
	side := func(name string, offset int) string {
		half := func(part string, m []float32) string {
			var data []float32
			for at := offset; at < len(m); at += 2 * featureCount {
				data = append(data, m[at:at+featureCount]...)
			}
			return g.Floats(name+"."+part, data, int64(len(data)/featureCount), int64(featureCount))
		}
		shared := g.Op("MatMul", taskRow, half("task", coefficients.task))
		return g.Op("Gemm", nodeRows, half("node", coefficients.node), shared)
	}
	over, under := side("over", 0), g.Op("Add", g.Op("Abs", side("under", featureCount)), g.Floats("tiny", []float32{tiny}, 1))
	return g.Op("Softsign", g.Op("Div", over, under))
}
