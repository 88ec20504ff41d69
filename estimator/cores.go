package estimator

import (
	"math"

	"github.com/verge-runtime/verge/core/workflow"
)

// coresUse is how many cores a type keeps busy. A run gets fewer than it could use whenever it
// shares a node, and reserving those fewer would have the next share with still more. So the
// estimate rises with any run, but falls only for what the scheduler's own sharing cannot explain.
// Exported fields are the stored state.
type coresUse struct {
	Cores int // 0 stands for 1
	// Of the runs in a row that have used half of that, or less.
	LightRuns int
	LightMost float64
}

const (
	leastCoresRunS  = 1 // a shorter run is mostly its start, and is over before it is in anything's way
	lightRunsToFall = 8
)

func wholeCores(used float64) int { return int(min(math.Round(used), workflow.MaxCores)) }

// coresUsed returns false of a run that says nothing of them.
func coresUsed(row *workflow.HistoryRow) (cores float64, measured bool) {
	if row.RuntimeS < leastCoresRunS || len(row.Usage[workflow.CPUPercent]) == 0 {
		return 0, false
	}
	return row.Usage.MeanCores(), true
}

func (c *coresUse) learn(row *workflow.HistoryRow) {
	const noise = 0.05
	used, measured := coresUsed(row)
	if !measured {
		return
	}
	held := c.Cores
	if row.Cores > 0 {
		held = min(held, row.Cores)
	}
	switch {
	case wholeCores(used) > max(c.Cores, 1):
		*c = coresUse{Cores: wholeCores(used)}
	case held < 2: // it has nowhere to fall, or its node could show nothing
	case used > float64(held)/2+noise: // a node is never overdrawn to twice its cores
		c.LightRuns, c.LightMost = 0, 0
	case c.LightRuns+1 < lightRunsToFall:
		c.LightRuns++
		c.LightMost = max(c.LightMost, used)
	default:
		*c = coresUse{Cores: wholeCores(max(c.LightMost, used))}
	}
}

// need is 0 for a type that makes do with the one core that every task has.
func (c *coresUse) need() int {
	if c.Cores < 2 {
		return 0
	}
	return c.Cores
}
