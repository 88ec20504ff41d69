package dispatch

import (
	"cmp"
	"slices"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
)

// policy is the dispatcher as the scheduler's policy. It notes who decided, and why.
type policy Dispatcher

func (p *policy) Place(o *observation.Observation) (int, error) {
	decision := p.config.Decide(o)
	p.decisions = append(p.decisions, decision.By)
	p.config.Journal.Decided(o, decision.Node, decision.By.Name, decision.By.Version)
	p.Explanations.add(p.explain(o, &decision))
	return decision.Node, nil
}

func (p *policy) explain(o *observation.Observation, decision *policies.Decision) *explained {
	const mostExcluded = 6
	t, nodes := p.control.Scheduler().Placing(), p.Site.nodes
	e := &explained{p.workflows[t.Workflow.ID].ID, api.Explanation{
		Task: t.Spec.Name, At: p.host.Clock().UTC(), Node: nodes[decision.Node].name, Policy: decision.By.Name, PolicyVersion: decision.By.Version,
		Reserved: reservedOf(t.Spec, p.control.Scheduler().WouldHold(decision.Node)),
	}}
	for i, n := range nodes {
		switch {
		case o.Eligible(i):
			e.Eligible++
		case !n.spec.Removed:
			e.ExcludedCount++
			if len(e.Excluded) < mostExcluded {
				e.Excluded = append(e.Excluded, api.Exclusion{Node: n.name, Reason: p.control.WhyNot(p.now, t, i)})
			}
		}
	}
	for _, i := range candidates(o, decision.Node) {
		n := o.Node(i)
		c := api.Candidate{Node: nodes[i].name, StartS: n.StartS, FinishS: n.FinishS, AddedEnergyJ: n.AddedEnergyJ}
		if o.Task().HasDeadline != 0 {
			c.SlackS = new(n.SlackS)
		}
		e.Candidates = append(e.Candidates, c)
	}
	return e
}

// candidates lists the chosen node, the one that adds the least energy, and the three that finish first, each once.
func candidates(o *observation.Observation, chosen int) (shown []int) {
	const fastest = 3
	soonest, thriftiest := make([]int, 0, fastest+1), chosen
	for i := range o.Len() {
		if !o.Eligible(i) {
			continue
		}
		at, _ := slices.BinarySearchFunc(soonest, o.Node(i).FinishS, func(k int, s float32) int { return cmp.Or(cmp.Compare(o.Node(k).FinishS, s), -1) })
		soonest = slices.Insert(soonest, at, i)
		soonest = soonest[:min(len(soonest), fastest)]
		if o.Node(i).AddedEnergyJ < o.Node(thriftiest).AddedEnergyJ {
			thriftiest = i
		}
	}
	for _, i := range append([]int{chosen, thriftiest}, soonest...) {
		if !slices.Contains(shown, i) {
			shown = append(shown, i)
		}
	}
	return shown
}

const keptExplanations = 4096

// Explanations holds the latest, in memory only.
type Explanations struct {
	ring  []*explained
	count int
}

type explained struct {
	workflowID string
	api.Explanation
}

func (x *Explanations) add(e *explained) {
	if len(x.ring) < keptExplanations {
		x.ring = append(x.ring, nil)
	}
	x.ring[x.count%keptExplanations] = e
	x.count++
}

// Of returns what is kept of a workflow's placements: of one task's, or with "" of all.
func (x *Explanations) Of(workflowID, task string) []api.Explanation {
	found := []api.Explanation{}
	for i := x.count - len(x.ring); i < x.count; i++ {
		if e := x.ring[i%keptExplanations]; e.workflowID == workflowID && (task == "" || e.Task == task) {
			found = append(found, e.Explanation)
		}
	}
	return found
}
