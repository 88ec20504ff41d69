package ensemble

import "math"

// curves are two laws of the amount over input size, on a node with no effect.
type curves struct {
	Level, Exponent float64 // log amount = Level + Exponent × log size
	Fixed, PerByte  float64 // amount = Fixed + PerByte × size
	Least           float64 // the line's floor, since Fixed may be negative
}

func (c *curves) power(logBytes float64) float64 { return c.Level + c.Exponent*logBytes }

func (c *curves) line(bytes float64) float64 {
	return math.Log(max(c.Fixed+c.PerByte*bytes, c.Least, tiny))
}

// point is a run to be fitted, whose error is measured in units of scale.
type point struct{ x, y, scale float64 }

// fitLine minimises absolute error by reweighted least squares, so that one wild run
// does not move it. The slope is drawn towards a prior, and is never negative.
func fitLine(points []point, prior, strength float64) (intercept, slope float64) {
	const rounds, close = 6, 0.1 // errors below close count as squares
	x0 := points[0].x            // centring keeps the sums exact
	for round := range rounds {
		var w, x, y, xx, xy float64
		for _, p := range points {
			weight := 1 / (p.scale * p.scale)
			if miss := math.Abs(p.y - intercept - slope*p.x); round > 0 && miss > close*p.scale {
				weight *= close * p.scale / miss
			}
			dx := p.x - x0
			w, x, y, xx, xy = w+weight, x+weight*dx, y+weight*p.y, xx+weight*dx*dx, xy+weight*dx*p.y
		}
		if slope = 0; xx-x*x/w+strength > 1e-9*xx {
			slope = max((xy-x*y/w+strength*prior)/(xx-x*x/w+strength), 0)
		}
		intercept = y/w - slope*(x/w+x0)
	}
	return intercept, slope
}

// refit fits both curves to the window.
func (m *Model) refit(p *Pool) {
	// Until sizes have varied, the amount is taken to grow with their root.
	const priorExponent, priorStrength = 0.5, 0.02
	c, effects := &m.Curves, p.survey.gatherEffects(m, p)
	p.points = p.points[:0]
	for _, r := range m.Runs {
		p.points = append(p.points, point{float64(r.LogBytes), float64(r.Log) - effects[r.Node], 1})
	}
	c.Level, c.Exponent = fitLine(p.points, priorExponent, priorStrength)
	c.Least = math.Inf(1)
	for i, at := range p.points {
		amount := math.Exp(at.y)
		p.points[i], c.Least = point{math.Expm1(at.x), amount, amount}, min(c.Least, amount/2)
	}
	c.Fixed, c.PerByte = fitLine(p.points, 0, 0)
	for i, at := range p.points {
		m.Runs[i].Line = float32(c.line(at.x))
	}
}
