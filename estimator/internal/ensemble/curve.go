package ensemble

import (
	"math"
	"slices"
)

// curves are fitted to the whole window, and give the amount on a node with no effect.
type curves struct {
	Power powerLaw
	Line  line
	// These take nodes at their stated speeds.
	StatedLine   line
	StatedMedian float64

	Smallest, Largest float64 // of the runs' log sizes
}

func (c *curves) include(logSize float64) {
	c.Smallest = min(c.Smallest, logSize)
	c.Largest = max(c.Largest, logSize)
}

// powerLaw is log amount = Level + Exponent × log size.
type powerLaw struct{ Level, Exponent float64 }

func (l powerLaw) at(logSize float64) float64 { return l.Level + l.Exponent*logSize }

// line is amount = Fixed + PerByte × size, but no less than Least.
type line struct{ Fixed, PerByte, Least float64 }

// at returns the logarithm of the amount.
func (l line) at(size float64) float64 { return math.Log(max(l.Fixed+l.PerByte*size, l.Least, tiny)) }

// point is a run to be fitted, whose error is measured in units of scale.
type point struct{ x, y, scale float64 }

// fitPowerLaw takes points of log size and log amount.
func fitPowerLaw(points []point) powerLaw {
	// Until sizes have varied, the amount is taken to grow nearly in proportion.
	const priorExponent, priorStrength = 0.8, 0.5
	level, exponent := regress(points, priorExponent, priorStrength)
	return powerLaw{level, exponent}
}

// fitLine takes points of log size and log amount, and overwrites them. Errors are
// relative to the power law: relative to the runs themselves, short ones would pull the line down.
func fitLine(points []point, power powerLaw) line {
	least, most := math.Inf(1), math.Inf(-1)
	for _, p := range points {
		least = min(least, p.y)
		most = max(most, p.y)
	}
	for i, p := range points {
		points[i] = point{math.Expm1(p.x), math.Exp(p.y), math.Exp(clamp(power.at(p.x), least, most))}
	}
	fixed, perByte := regress(points, 0, 0)
	return line{fixed, perByte, math.Exp(least) / 2}
}

// regress minimises absolute error by reweighted least squares, so that one wild run
// does not move it.
func regress(points []point, prior, strength float64) (intercept, slope float64) {
	const rounds, close = 5, 0.1 // errors below close count as squares
	x0 := points[0].x            // centring keeps the sums exact
	for round := range rounds {
		var sums moments
		for _, p := range points {
			miss := math.Abs(p.y - intercept - slope*p.x)
			if round == 0 || miss < close*p.scale {
				miss = close * p.scale
			}
			sums.add(p.x-x0, p.y, close/(miss*p.scale))
		}
		slopeBefore, interceptBefore := slope, intercept
		slope = sums.slope(len(points), prior, strength)
		intercept = sums.at(-x0, slope)
		if round > 0 && slope == slopeBefore && intercept == interceptBefore {
			break
		}
	}
	return intercept, slope
}

// moments are the weighted sums of a regression.
type moments struct{ w, x, y, xx, xy, yy float64 }

func (m *moments) add(x, y, weight float64) {
	m.w += weight
	m.x += weight * x
	m.y += weight * y
	m.xx += weight * x * x
	m.xy += weight * x * y
	m.yy += weight * y * y
}

// centred returns the sums of products about the means.
func (m *moments) centred() (xx, xy, yy float64) {
	return m.xx - m.x*m.x/m.w, m.xy - m.x*m.y/m.w, m.yy - m.y*m.y/m.w
}

// at returns the value at x of the line of a slope through the means.
func (m *moments) at(x, slope float64) float64 { return m.y/m.w + slope*(x-m.x/m.w) }

// slope is drawn towards a prior, the more so the more the points scatter. Few tasks get
// quicker with more input, so a negative one is believed only on strong evidence.
func (m *moments) slope(count int, prior, strength float64) float64 {
	const leastScatter, convincing = 0.01, 20 // the latter is a t statistic, squared
	xx, xy, yy := m.centred()
	if xx <= 1e-9*m.xx {
		return prior
	}
	explained := xy * xy / xx
	noise := (max(yy-explained, 0) + leastScatter) / float64(count-1)
	slope := (xy + strength*noise*prior) / (xx + strength*noise)
	if slope < 0 {
		doubt := convincing * noise / explained
		slope /= 1 + doubt*doubt
	}
	return slope
}

// refit fits the curves to the window.
func (m *Model) refit(p *Pool) {
	m.FitAt = m.Seen + 1 + len(m.Runs)/12
	p.survey.gatherEffects(m, p)
	c := &m.Curves
	points := p.pointsOf(m.Runs, p.survey.effects)
	c.Power = fitPowerLaw(points)
	c.Line = fitLine(points, c.Power)
	c.Smallest, c.Largest = math.Inf(1), 0
	for i := range m.Runs {
		m.Runs[i].Line = float32(c.Line.at(points[i].x))
		c.include(m.Runs[i].LogSize)
	}
	points = p.pointsOf(m.Runs, p.survey.stated)
	c.StatedMedian = p.medianOf(points)
	c.StatedLine = c.Line
	if !slices.Equal(p.survey.stated, p.survey.effects) {
		c.StatedLine = fitLine(points, c.Power)
	}
}

// pointsOf returns runs' log sizes, and their log amounts less the effects of their nodes.
func (p *Pool) pointsOf(runs []run, effects []float64) []point {
	p.points = p.points[:0]
	for _, r := range runs {
		p.points = append(p.points, point{r.LogSize, float64(r.Log) - effects[r.Node], 1})
	}
	return p.points
}

// medianOf returns the logarithm of the median amount.
func (p *Pool) medianOf(points []point) float64 {
	p.logs = p.logs[:0]
	for _, at := range points {
		p.logs = append(p.logs, at.y)
	}
	slices.Sort(p.logs)
	count := len(p.logs)
	return math.Log((math.Exp(p.logs[count/2]) + math.Exp(p.logs[(count-1)/2])) / 2)
}
