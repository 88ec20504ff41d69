package ensemble

import (
	"cmp"
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
)

// parts has a value for each input that is told apart.
type parts [workflow.MaxInputSizes]float64

// inputs are the sizes of a run's inputs, in bytes.
type inputs struct {
	Total float64
	Parts parts
}

// inputsOf gives a run with only a total the proportions of the one before.
func (m *Model) inputsOf(r *workflow.Run) inputs {
	in := inputs{Total: r.InputBytes}
	for i, bytes := range r.InputSizes {
		in.Parts[min(i, len(in.Parts)-1)] += bytes
	}
	if len(r.InputSizes) == 0 && len(m.Inputs) > 0 {
		last := &m.Inputs[len(m.Inputs)-1]
		for i, bytes := range last.Parts {
			in.Parts[i] = in.Total * min(bytes/max(last.Total, 1), 1)
		}
	}
	return in
}

// measure makes one size of a run's inputs: their weighted sum, or their weighted
// geometric mean. The zero value takes the total.
type measure struct {
	Weights   parts // they sum to 1
	Geometric bool
}

func (m *measure) logSize(in *inputs) float64 {
	if m.Weights == (parts{}) {
		return math.Log1p(in.Total)
	}
	sum := 0.0
	for i, term := range m.terms(in) {
		sum += m.Weights[i] * term
	}
	if m.Geometric {
		return sum
	}
	return math.Log1p(sum)
}

func (m *measure) terms(in *inputs) parts {
	terms := in.Parts
	if m.Geometric {
		for i, bytes := range terms {
			terms[i] = math.Log1p(bytes)
		}
	}
	return terms
}

// chooseMeasure changes to the measure that best explains the latest runs, if that is
// clearly better than the one in use.
func (m *Model) chooseMeasure(p *Pool) {
	const fewest, fewestToForget, most = 4, 32, 96
	count := min(len(m.Inputs), most)
	m.MeasureAt = m.Seen + 1 + count/3
	// A change forgets the runs whose inputs are not known apart, so it then takes more evidence.
	if count < fewest || count < fewestToForget && count < len(m.Runs) {
		return
	}
	p.survey.gatherEffects(m, p)
	t := trial{p, m.Runs[len(m.Runs)-count:], m.Inputs[len(m.Inputs)-count:]}
	best := m.Measure
	least := t.misfit(best)
	// The more freedom a candidate had to suit these runs, the better it must do.
	consider := func(candidate measure, freedom float64) {
		if candidate == best {
			return
		}
		misfit := t.misfit(candidate) * (1 + freedom*(0.03+3/float64(count)))
		if misfit < least {
			best, least = candidate, misfit
		}
	}
	consider(measure{}, 0)
	for i := range len(parts{}) {
		if slices.ContainsFunc(t.inputs, func(in inputs) bool { return in.Parts[i] > 0 }) {
			var one measure
			one.Weights[i] = 1
			consider(one, 1)
		}
	}
	if count >= 2*fewest {
		consider(t.fit(measure{}), 2)
		consider(t.fit(measure{Geometric: true}), 2)
	}
	if best != m.Measure {
		m.useMeasure(p, best)
	}
}

func (m *Model) useMeasure(p *Pool, chosen measure) {
	m.Measure = chosen
	m.keepLatest(len(m.Inputs))
	for i := range m.Runs {
		m.Runs[i].LogSize = chosen.logSize(&m.Inputs[i])
	}
	m.replay(p)
}

// trial is the runs by which measures are compared.
type trial struct {
	pool   *Pool
	runs   []run
	inputs []inputs
}

func (t *trial) points(by measure) []point {
	points := t.pool.pointsOf(t.runs, t.pool.survey.effects)
	for i := range points {
		points[i].x = by.logSize(&t.inputs[i])
	}
	return points
}

// misfit is the error in log amount that a measure leaves to a power law, a line or the
// run next in size, whichever is least.
func (t *trial) misfit(by measure) float64 {
	const least = 0.002 // so that rounding never decides between exact fits
	points := t.points(by)
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.x, b.x) })
	power := fitPowerLaw(points)
	line := fitLine(slices.Clone(points), power)
	var offPower, offLine, offNext float64
	for i, p := range points {
		next := points[max(i-1, 1-i)]
		offPower += min(math.Abs(p.y-power.at(p.x)), worstError)
		offLine += min(math.Abs(p.y-line.at(math.Expm1(p.x))), worstError)
		offNext += min(math.Abs(p.y-next.y), worstError)
	}
	return min(offPower, offLine, offNext)/float64(len(points)) + least
}

// fit gives a measure the weights of a least-squares fit with none negative, found by
// coordinate descent.
func (t *trial) fit(m measure) measure {
	const sweeps = 30
	var withAmount [len(parts{})]moments
	var withEachOther [len(parts{})][len(parts{})]moments
	origin := m.terms(&t.inputs[0]) // centring keeps the sums exact
	for k, p := range t.pool.pointsOf(t.runs, t.pool.survey.effects) {
		y, weight := p.y, 1.0
		if !m.Geometric {
			y = math.Exp(p.y)
			weight = 1 / (y * y)
		}
		terms := m.terms(&t.inputs[k])
		for i := range terms {
			withAmount[i].add(terms[i]-origin[i], y, weight)
			for j := range terms {
				withEachOther[i][j].add(terms[i]-origin[i], terms[j]-origin[j], weight)
			}
		}
	}
	for range sweeps {
		for i := range m.Weights {
			variance, unexplained, _ := withAmount[i].centred()
			if variance <= 1e-9*withAmount[i].xx {
				continue
			}
			for j, weight := range m.Weights {
				_, covariance, _ := withEachOther[i][j].centred()
				unexplained -= weight * covariance
			}
			m.Weights[i] = max(m.Weights[i]+unexplained/variance, 0)
		}
	}
	return m.normalised()
}

// normalised returns the total if there are no weights to go by.
func (m *measure) normalised() measure {
	sum := 0.0
	for _, weight := range m.Weights {
		sum += weight
	}
	if !(sum > 0) || math.IsInf(sum, 1) {
		return measure{}
	}
	scaled := *m
	for i := range scaled.Weights {
		scaled.Weights[i] /= sum
	}
	return scaled
}
