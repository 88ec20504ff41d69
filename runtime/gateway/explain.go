package gateway

import (
	"cmp"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
)

// explanations holds the latest, in memory only. The gateway's lock guards it.
type explanations struct {
	ring  [4096]*explained
	count int
}

type explained struct {
	workflowID string
	api.Explanation
}

func (g *Gateway) explain(o *observation.Observation, d *policies.Decision) {
	const fastest, excluded = 3, 6
	t := g.sched.Placing()
	e := &explained{g.scheduled[t.Workflow].ID, api.Explanation{
		Task: t.Spec.Name, At: time.Now().UTC(), Node: g.nodes[d.Node].Name, Policy: d.By.Name, PolicyVersion: d.By.Version,
	}}
	soonest, thriftiest := make([]int, 0, fastest+1), d.Node
	for i, n := range g.nodes {
		if o.Eligible(i) {
			e.Eligible++
			at, _ := slices.BinarySearchFunc(soonest, o.Node(i).FinishS, func(k int, s float32) int { return cmp.Or(cmp.Compare(o.Node(k).FinishS, s), -1) })
			soonest = slices.Insert(soonest, at, i)
			if soonest = soonest[:min(len(soonest), fastest)]; o.Node(i).AddedEnergyJ < o.Node(thriftiest).AddedEnergyJ {
				thriftiest = i
			}
		} else if !n.Removed {
			if e.ExcludedCount++; len(e.Excluded) < excluded {
				e.Excluded = append(e.Excluded, api.Exclusion{Node: n.Name, Reason: g.whyNot(t, n)})
			}
		}
	}
	shown := append([]int{d.Node, thriftiest}, soonest...)
	for k, i := range shown {
		if slices.Contains(shown[:k], i) {
			continue
		}
		n := o.Node(i)
		c := api.Candidate{Node: g.nodes[i].Name, StartS: n.StartS, FinishS: n.FinishS, AddedEnergyJ: n.AddedEnergyJ}
		if o.Task().HasDeadline != 0 {
			c.SlackS = new(n.SlackS)
		}
		e.Candidates = append(e.Candidates, c)
	}
	kept := &g.explanations
	kept.ring[kept.count%len(kept.ring)], kept.count = e, kept.count+1
}

// whyNot says why a node cannot take a task now.
func (g *Gateway) whyNot(t *sched.Task, n *node) string {
	switch misfit := t.Spec.Misfit(n.Node, t.Workflow.Spec.Priority); {
	case misfit != "":
		return misfit
	case n.drained():
		return "drained"
	case !n.available && n.fault != "":
		return "out of use: " + n.fault
	case !n.available:
		return "offline"
	case n.PricePerHour > 0 && g.sched.CapReached(g.now()) && g.sched.Status(g.now(), n.index).Asleep:
		return "asleep, at the daily cost cap"
	case g.sched.TooSlow(n.index):
		return "too slow for the task's timeout"
	}
	return "held up by a task that has hung"
}

// Explain returns what is kept of a workflow's placements: of one task's, or with "" of all.
func (g *Gateway) Explain(id, task string) (api.Explanations, error) {
	list := api.Explanations{Placements: []api.Explanation{}}
	w, err := g.find(id)
	if err == nil && task != "" {
		_, _, err = g.findTask(w, task)
	}
	if err != nil {
		return list, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	kept := &g.explanations
	for i := max(kept.count-len(kept.ring), 0); i < kept.count; i++ {
		if e := kept.ring[i%len(kept.ring)]; e.workflowID == id && (task == "" || e.Task == task) {
			list.Placements = append(list.Placements, e.Explanation)
		}
	}
	return list, nil
}
