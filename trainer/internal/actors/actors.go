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

// Actors runs the actors. It is not safe for concurrent use. Logits hold until the next Observe or Forward.
type Actors interface {
	// Observe encodes an observation into d and returns the tiers' logits. The critic's
	// State is filled in only if asked for.
	Observe(o *observation.Observation, d *Decision, withState bool) []float32
	// Within returns the logits of the nodes of the tier that has been chosen for d, the last observed.
	Within(d *Decision) []float32
	// Forward returns the logits of each decision in a batch, under the present weights.
	// Actors that work through each other give both, whichever is wanted.
	Forward(batch []*Decision, wanted Networks) []Logits
	// Backward sets the net's gradients, once the caller has overwritten each logit
	// of the last Forward with its gradient.
	Backward(batch []*Decision, wanted Networks)
}

// Networks is a choice among those that PPO trains.
type Networks struct{ Tier, Node, Critic bool }

// Decision is an observation as the actors take it.
type Decision struct {
	Input []float32
	State []float32
	// Nodes lists the eligible nodes on offer: first Edges of the edge tier, then the cloud's.
	Nodes  []int32
	Edges  int
	Chosen int // the tier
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

// Offered returns the nodes of the chosen tier.
func (d *Decision) Offered() []int32 {
	from, to := d.Tier(d.Chosen)
	return d.Nodes[from:to]
}

// Logits are the actors' outputs: one for each tier, and one for each node that is Offered.
type Logits struct{ Tiers, Nodes []float32 }

func argmax(v []float32) (best int) {
	for i, x := range v {
		if x > v[best] {
			best = i
		}
	}
	return best
}

// Greedy is a sched.Policy that takes the actors' best choice, as the ONNX host would.
type Greedy struct {
	Actors   Actors
	decision Decision
}

// Place implements sched.Policy.
func (g *Greedy) Place(o *observation.Observation) (int, error) {
	d := &g.decision
	tiers := g.Actors.Observe(o, d, false)
	if d.Chosen = 0; d.Edges == 0 || !d.OneTier() && tiers[1] > tiers[0] {
		d.Chosen = 1
	}
	return int(d.Offered()[argmax(g.Actors.Within(d))]), nil
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func softsign(x float32) float32 { return x / (1 + abs(x)) }
