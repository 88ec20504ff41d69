package actors

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/sim/scenario"
)

// PPO compares a choice's logits when it was made with those in a batch, so under the same weights they must agree.
func TestActorsChooseEligibleNodesWithTheLogitsThatABatchGives(t *testing.T) {
	s := scenario.Site()
	s.Count, s.Rate = 10, 1
	paper, rng := NewPaper(s.Cluster), rand.New(rand.NewPCG(1, 1))
	for name, a := range map[string]Actors{
		"set":   Set{}.Bind(Set{}.Shape().Bind(Set{}.Shape().Random(rng, 1))),
		"paper": paper.Bind(paper.Shape().Bind(paper.Shape().Random(rng, 1))),
	} {
		var batch []*Decision
		var alone [][]float32
		r, err := sim.Run(s.Cluster, s.Arrivals(1), policies.Native(func(o *observation.Observation) int {
			g := &Greedy{Actors: a}
			node, _ := g.Place(o) // it never fails
			batch, alone = append(batch, &g.decision), append(alone, slices.Clone(a.Within(&g.decision)))
			return node
		}), sim.Options{})
		if err != nil || r.Fallbacks > 0 || len(batch) < s.Count {
			t.Fatalf("%s made %d decisions: %+v, %v", name, len(batch), r, err)
		}
		near := func(x, y float32) bool { return math.Abs(float64(x-y)) < 1e-3 }
		for i, logits := range a.Forward(batch, Networks{Tier: true, Node: true}) {
			if !slices.EqualFunc(logits.Nodes, alone[i], near) {
				t.Errorf("%s, decision %d: %v in a batch, %v alone", name, i, logits.Nodes, alone[i])
			}
		}
	}
}
