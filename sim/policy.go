package sim

import (
	"cmp"
	"time"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/policies"
)

// guard stands between the scheduler and the policy, as the gateway's slot does.
type guard struct {
	policy   sched.Policy
	deciding func() // may be nil
	result   *Result

	decisions, timed int
	timedTotal       time.Duration
}

// Place times one decision in sixteen, since reading the clock costs as much as a quick policy.
func (g *guard) Place(o *observation.Observation) (int, error) {
	if g.deciding != nil {
		g.deciding()
	}
	timed := g.decisions%16 == 1 || g.decisions == 0
	g.decisions++
	var start time.Time
	if timed {
		start = time.Now()
	}
	node, fault := policies.Decide(g.policy, o)
	if timed {
		g.count(time.Since(start))
	}
	if fault != nil {
		g.result.Fallbacks++
		g.result.FirstFault = cmp.Or(g.result.FirstFault, fault)
	}
	return node, nil
}

func (g *guard) count(took time.Duration) {
	if g.decisions == 2 {
		g.timed, g.timedTotal = 0, 0 // the first paid for setting up
	}
	g.timed++
	g.timedTotal += took
	g.result.DecisionMean = g.timedTotal / time.Duration(g.timed)
}
