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

	survey Survey
	points []point
}

// NewPool returns a pool that knows nothing.
func NewPool() *Pool { return &Pool{Nodes: map[string]*effect{}, Factor: 1.5} }

// slowness returns a node's effect on any type. Its stated speed, if it has one,
// counts until it has run something.
func (p *Pool) slowness(h *workflow.Host) float64 {
	if e := p.Nodes[h.Node]; e != nil {
		return e.Mean
	} else if h.Speed > 0 && len(p.Nodes) < maxNodes {
		return -math.Log(clamp(h.Speed, 1e-3, 1e3))
	}
	return 0
}

func (p *Pool) admit(h *workflow.Host) *effect {
	e := p.Nodes[h.Node]
	if e == nil {
		if e = (&effect{p.slowness(h), settings.nodeVariance}); len(p.Nodes) < maxNodes {
			p.Nodes[h.Node] = e
		}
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

// Margin takes a median to a ninth decile. It is a multiple of the recent mean error,
// and the multiple moves so that one run in ten passes it.
type Margin struct {
	Spread, Factor float64
	Seen           int
}

// NewMargin returns the margin of a type that has run once.
func (p *Pool) NewMargin() Margin { return Margin{Spread: 0.3, Factor: p.Factor, Seen: 1} }

// P90 returns the ninth decile that goes with a median.
func (m *Margin) P90(p50 float64) float64 { return max(p50, (p50+tiny)*m.times()-tiny) }

func (m *Margin) times() float64 { return math.Exp(min(m.Factor*m.Spread, farthest)) }

// Learn takes in a median, and what came true.
func (m *Margin) Learn(p *Pool, p50, actual float64) { m.learn(p, toLog(actual)-toLog(p50)) }

func (m *Margin) learn(p *Pool, over float64) {
	const memory, leastSpread = 16, 0.002
	miss := -0.1
	if over > m.Factor*m.Spread {
		miss++
	}
	m.Factor, p.Factor = clamp(m.Factor*math.Exp(0.1*miss), 0.05, 20), clamp(p.Factor*math.Exp(0.02*miss), 1, 4)
	m.Seen = min(m.Seen+1, memory)
	m.Spread += (min(math.Abs(over), worstError) + leastSpread - m.Spread) / float64(m.Seen)
}
