// Package estimator predicts how long a task will run on each node, and the cores and memory
// that it will use, from the runs before it. Auto is what the gateway and the simulator use. Paper holds the method of
// Hilman, Rodriguez and Buyya, "Task Runtime Prediction in Scientific Workflows Using
// an Online Incremental Learning Approach", and the two that they compare it with.
package estimator

import "github.com/verge-runtime/verge/core/workflow"

// Estimate is a run time's median and ninth decile. Both are finite and not negative.
type Estimate struct{ P50S, P90S float64 }

// Estimator learns a row at a time.
type Estimator interface {
	// Predict writes an estimate for each host, which takes the place of the run's
	// own. It returns false if it knows nothing of the type.
	Predict(r *workflow.Run, hosts []workflow.Host, out []Estimate) bool
	Learn(row *workflow.HistoryRow)
}
