// Package actors holds the architectures of a learned policy. Each has a tier actor
// and a node actor, runs them in Go for training, and exports them to ONNX.
package actors

import (
	"math"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

// Arch describes a pair of actors. The tier actor is the first perceptron of its Shape.
type Arch interface {
	Shape() nn.Shape
	// CriticWidths are the layers of the critic, whose input is a Decision's State.
	CriticWidths() []int
	// Bind returns actors that work through net.
	Bind(net *nn.Net) Actors
	// Export returns the two ONNX files, and Import reads their weights back.
	Export(net *nn.Net) (tier, node []byte, err error)
	Import(b *bundle.Bundle, net *nn.Net) error
}

// Actors runs the actors. It is not safe for concurrent use.
type Actors interface {
	// Observe encodes an observation into d and returns its logits. The critic's
	// State is filled in only if asked for.
	Observe(o *observation.Observation, d *Decision, withState bool) Logits
	// Forward returns the logits of each decision in a batch, under the present weights.
	Forward(batch []*Decision) []Logits
	// Backward adds to the net's gradients, once the caller has overwritten each logit
	// of the last Forward with its gradient.
	Backward(batch []*Decision)
}

// Decision is an observation as the actors take it.
type Decision struct {
	Input []float32
	State []float32
	// Nodes lists the eligible nodes on offer: first Edges of the edge tier, then the cloud's.
	Nodes []int32
	Edges int
}

// Tier returns the range of Nodes that lie in a tier.
func (d *Decision) Tier(tier int) (from, to int) {
	if tier == 0 {
		return 0, d.Edges
	}
	return d.Edges, len(d.Nodes)
}

// OneTier reports whether there is no choice of tier.
func (d *Decision) OneTier() bool { return d.Edges == 0 || d.Edges == len(d.Nodes) }

// Logits are the actors' outputs: one for each tier, and one for each of a
// Decision's Nodes. They hold until the actors are next used.
type Logits struct{ Tiers, Nodes []float32 }

// Best returns the node that the ONNX host would choose.
func (l Logits) Best(d *Decision) int {
	tier := 0
	if d.Edges == 0 || d.Edges < len(d.Nodes) && l.Tiers[1] > l.Tiers[0] {
		tier = 1
	}
	from, to := d.Tier(tier)
	return int(d.Nodes[from+argmax(l.Nodes[from:to])])
}

func argmax(v []float32) (best int) {
	for i, x := range v {
		if x > v[best] {
			best = i
		}
	}
	return best
}

// Greedy is a sched.Policy that takes the actors' best choice.
type Greedy struct {
	Actors   Actors
	decision Decision
}

// Place implements sched.Policy.
func (g *Greedy) Place(o *observation.Observation) (int, error) {
	return g.Actors.Observe(o, &g.decision, false).Best(&g.decision), nil
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func softsign(x float32) float32 { return x / (1 + abs(x)) }
