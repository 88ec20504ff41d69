package actors

import (
	"errors"
	"unsafe"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/trainer/internal/graph"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

// Set scores every node with the same weights, so it serves any number of nodes in
// any order. The tier actor sees the best score in each tier, and adds its own
// correction to it. Pooling by maximum, not by mean or sum, keeps the choice the
// same when a tier gains more nodes of a kind that it already has.
type Set struct{}

const (
	// shortlist is how many nodes of each tier a training decision keeps. The rest
	// have next to no chance, and would make the cost of an update grow with the cluster.
	shortlist = 5
	// absent is the pooled score of a tier with no eligible node.
	absent = -1e4
)

// Shape implements Arch. A node's score is a perceptron's plus a linear term.
func (Set) Shape() nn.Shape {
	return nn.Shape{{2, 16, 2}, {featureCount, 32, 32, 1}, {featureCount, 1}}
}

// CriticWidths implements Arch. The critic sees the mean and the best node.
func (Set) CriticWidths() []int { return []int{2 * featureCount, 32, 32, 1} }

// SetLevers returns the few weights of a Set that each move its behaviour as a whole:
// the linear term, the hidden units' thresholds, and the last layer.
func SetLevers(net *nn.Net) [][]float32 {
	layers := net.MLPs[1].Layers
	return [][]float32{net.MLPs[2].Layers[0].W, layers[0].B, layers[1].B, layers[2].W}
}

// Bind implements Arch.
func (Set) Bind(net *nn.Net) Actors {
	return &setActors{tier: net.MLPs[0], node: net.MLPs[1], linear: net.MLPs[2]}
}

type setActors struct {
	tier, node, linear *nn.MLP
	featurizer

	offer            Decision // every distinct eligible node
	rows, input      []float32
	kept             []float32
	scores, tiers    []float32
	pooled, squashed []float32 // the tier actor's input, before and after squashing
	bestAt           []int     // the place in scores of each pooled one, or -1
	logits           []Logits
}

func (a *setActors) Observe(o *observation.Observation, d *Decision, withState bool) []float32 {
	if !withState {
		a.encode(o, d)
		return a.pool(a.score(d.Input), d)
	}
	all := &a.offer
	a.encode(o, all)
	scores := a.score(all.Input)
	var mean [featureCount]float32
	share := 1 / float32(len(all.Nodes))
	for r := range all.Nodes {
		for i, x := range (*[featureCount]float32)(all.Input[r*featureCount:]) {
			mean[i] += float32(x * share)
		}
	}
	d.State = append(append(d.State[:0], mean[:]...), all.Input[argmax(scores)*featureCount:][:featureCount]...)

	d.Input, d.Nodes, a.kept = d.Input[:0], d.Nodes[:0], a.kept[:0]
	for tier := range 2 {
		d.Edges = len(d.Nodes)
		from, to := all.Tier(tier)
		for range min(shortlist, to-from) {
			r := from + argmax(scores[from:to])
			d.Input, d.Nodes = append(d.Input, all.Input[r*featureCount:][:featureCount]...), append(d.Nodes, all.Nodes[r])
			a.kept, scores[r] = append(a.kept, scores[r]), -1e30
		}
	}
	return a.pool(a.kept, d)
}

func (a *setActors) Within(d *Decision) []float32 {
	from, to := d.Tier(d.Chosen)
	return a.scores[from:to]
}

// encode lists the eligible nodes and their features. Of a run of idle nodes that
// look the same it keeps the first, which is the one that would win.
func (a *setActors) encode(o *observation.Observation, d *Decision) {
	d.Nodes, a.rows = d.Nodes[:0], a.rows[:0]
	for tier := range 2 {
		d.Edges = len(d.Nodes)
		var idle *node
		for i := range o.Len() {
			n := o.Node(i)
			if n.Eligible == 0 || n.Cloud != float32(tier) {
				continue
			}
			if n.ClaimedCores == 0 {
				if idle != nil && *n == *idle {
					continue
				}
				idle = n
			}
			d.Nodes = append(d.Nodes, int32(i))
			a.rows = append(a.rows, o.NodeValues()[i*observation.NodeColumns:][:observation.NodeColumns]...)
		}
	}
	d.Input = a.compute(d.Input, o.TaskValues(), a.rows)
}

func (a *setActors) Forward(batch []*Decision, _ Networks) []Logits {
	a.input, a.logits = a.input[:0], a.logits[:0]
	for _, d := range batch {
		a.input = append(a.input, d.Input...)
	}
	scores := a.score(a.input)
	tiers := a.pool(scores, batch...)
	for i, d := range batch {
		// Nodes outside the chosen tier played no part, so their gradient is 0.
		from, to := d.Tier(d.Chosen)
		clear(scores[:from])
		clear(scores[to:len(d.Nodes)])
		a.logits, scores = append(a.logits, Logits{tiers[2*i:][:2], scores[from:to]}), scores[len(d.Nodes):]
	}
	return a.logits
}

func (a *setActors) score(features []float32) []float32 {
	scores := a.node.Forward(features)
	for i, term := range a.linear.Forward(features) {
		scores[i] += term
	}
	return scores
}

// pool runs the tier actor on the nodes' scores.
func (a *setActors) pool(scores []float32, batch ...*Decision) []float32 {
	a.scores, a.pooled, a.squashed, a.bestAt = scores, a.pooled[:0], a.squashed[:0], a.bestAt[:0]
	first := 0
	for _, d := range batch {
		for tier := range 2 {
			best, score := -1, float32(absent)
			if from, to := d.Tier(tier); from < to {
				best = first + from + argmax(scores[first+from:first+to])
				score = scores[best]
			}
			a.bestAt, a.pooled, a.squashed = append(a.bestAt, best), append(a.pooled, score), append(a.squashed, softsign(score))
		}
		first += len(d.Nodes)
	}
	a.tiers = a.tier.Forward(a.squashed)
	for i, score := range a.pooled {
		a.tiers[i] += score
	}
	return a.tiers
}

func (a *setActors) Backward([]*Decision, Networks) {
	for i, grad := range a.tier.Backward(a.tiers, true) {
		if best := a.bestAt[i]; best >= 0 {
			slope := 1 + abs(a.pooled[i])
			a.scores[best] += a.tiers[i] + grad/(slope*slope)
		}
	}
	a.node.Backward(a.scores, false)
	a.linear.Backward(a.scores, false)
}

// Export implements Arch.
func (Set) Export(net *nn.Net) (tierFile, nodeFile []byte, err error) {
	g := graph.New("node_actor")
	taskRow := g.Input(bundle.TaskInput, 1, observation.TaskColumns)
	features := exportFeatures(g, taskRow, g.Input(bundle.NodesInput, graph.AnyRows, observation.NodeColumns))
	g.Op("Add", g.MLP("node", net.MLPs[1], features), g.MLP("linear", net.MLPs[2], features))
	if nodeFile, err = g.Finish(bundle.NodeScores, graph.AnyRows, 1); err != nil {
		return nil, nil, err
	}

	// A node's mask for a tier is 0 if it is eligible and in the tier, and at most absent if not.
	const eligible, cloud = unsafe.Offsetof(node{}.Eligible) / 4, unsafe.Offsetof(node{}.Cloud) / 4
	weights := make([]float32, 2*observation.NodeColumns)
	weights[2*eligible], weights[2*eligible+1], weights[2*cloud], weights[2*cloud+1] = -absent, -absent, absent, -absent
	g = graph.New("tier_actor")
	mask := g.Op("Gemm", g.Input(bundle.NodesInput, graph.AnyRows, observation.NodeColumns),
		g.Floats("mask.weight", weights, int64(observation.NodeColumns), 2), g.Floats("mask.bias", []float32{absent, 2 * absent}, 2))
	pooled := g.ColumnMax(g.Op("Add", mask, g.Input(bundle.NodeScores, graph.AnyRows, 1)))
	g.Op("Add", pooled, g.MLP("tier", net.MLPs[0], g.Op("Softsign", pooled)))
	tierFile, err = g.Finish(bundle.TierScores, 1, 2)
	return tierFile, nodeFile, err
}

// Import implements Arch.
func (Set) Import(b *bundle.Bundle, net *nn.Net) error {
	return errors.Join(graph.ReadMLP(b.Tier, "tier", net.MLPs[0]), graph.ReadMLP(b.Node, "node", net.MLPs[1]),
		graph.ReadMLP(b.Node, "linear", net.MLPs[2]))
}
