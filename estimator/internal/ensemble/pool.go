package ensemble

import (
	"math"

	"github.com/verge-runtime/verge/core/workflow"
)

// effect is a belief about how much slower a node is, as a logarithm.
type effect struct{ Mean, Variance float64 }

// maxNodes bounds a pool. Later nodes are still learned, but by each type on its own.
const maxNodes = 20_000

// Pool is what all types learn together, and the working memory that they share.
type Pool struct {
	Nodes  map[string]*effect
	Factor float64 // with which a new Margin starts
	Prior  votes   // each predictor's usual share of the say

	priorLogs   votes
	priorLogged bool // priorLogs is up to date

	survey Survey
	points []point
	logs   []float64
}

// NewPool returns a pool that knows nothing.
func NewPool() *Pool { return &Pool{Nodes: map[string]*effect{}, Factor: 1.5} }

// slowness returns a node's effect on any type. Its stated speed, if it has one,
// counts until it has run something.
func (p *Pool) slowness(h *workflow.Host) float64 {
	e := p.Nodes[h.Node]
	if e != nil {
		return e.Mean
	} else if len(p.Nodes) < maxNodes {
		return statedEffect(h)
	}
	return 0
}

func statedSpeed(h *workflow.Host) float64 {
	if h.Speed > 0 {
		return clamp(h.Speed, 1e-3, 1e3)
	}
	return 1
}

func statedEffect(h *workflow.Host) float64 { return -math.Log(statedSpeed(h)) }

func (p *Pool) admit(h *workflow.Host) *effect {
	e := p.Nodes[h.Node]
	if e != nil {
		return e
	}
	e = &effect{p.slowness(h), settings.nodeVariance}
	if len(p.Nodes) < maxNodes {
		p.Nodes[h.Node] = e
	}
	return e
}

// blame shares a surprise between a node's effect on all types and that on one, as a
// Kalman filter does. Spread is the usual size of a surprise that neither explains.
func blame(shared, own *effect, surprise, spread float64) {
	const wander = 3e-5 // the variance that an effect gains with each run
	total := shared.Variance + own.Variance + 1.5*spread*spread
	limit := 2 * math.Sqrt(total)
	for _, e := range [...]*effect{shared, own} {
		gain := e.Variance / total
		e.Mean += gain * clamp(surprise, -limit, limit)
		e.Variance = (1-gain)*e.Variance + wander
	}
}
