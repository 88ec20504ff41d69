package ensemble

import (
	"math"
	"slices"
)

// record is how each predictor has done on one type.
type record struct {
	Long, Short votes   // sums of losses, over about a hundred runs and about seven
	Runs        float64 // in Long
	Scale       float64 // the usual loss of a vote
}

// score charges each predictor for its vote, given the combined vote and what came true.
func (r *record) score(v *votes, mid, log float64) {
	const keepLong, keepShort = 0.99, 0.85
	losses, mean := lossesOf(v, mid, log)
	r.Scale += (mean - r.Scale) * max(1/(r.Runs+1), 0.1)
	// A run on which every predictor failed must not outweigh all the others.
	weight := 1 / math.Sqrt(mean+r.Scale)
	for k, loss := range losses {
		r.Long[k] = keepLong*r.Long[k] + weight*loss
		r.Short[k] = keepShort*r.Short[k] + weight*loss
	}
	r.Runs = keepLong*r.Runs + 1
}

// lossesOf returns each vote's loss, which is above 0, and the mean of those that were cast.
// A loss is the error in the fourth root of the amount, so long runs count for somewhat more.
func lossesOf(v *votes, mid, log float64) (losses votes, mean float64) {
	const (
		worst    = 1     // caps what one wild run or vote can do to a record
		least    = 0.002 // differences below this are noise
		unproven = 1.3   // a guess or an outside predictor has to earn its say
	)
	log = clamp(log, mid-worst, mid+worst)
	actual := math.Exp(log / 4)
	lossOf := func(vote float64) float64 {
		return math.Abs(math.Exp(clamp(vote, log-worst, log+worst)/4)-actual) + least*actual
	}
	abstaining := lossOf(mid)
	cast := 0.0
	for k, vote := range v {
		switch {
		case !math.IsNaN(vote):
			losses[k] = lossOf(vote)
			mean += losses[k]
			cast++
		case k >= byGuess:
			losses[k] = unproven * abstaining
		default:
			losses[k] = abstaining
		}
	}
	return losses, mean / cast
}

// weights returns each predictor's say, at most 1. The longer the record, the more a small
// lead counts; the shorter, the more the prior does, which is their say in other types.
func (r *record) weights(logPrior *votes, trust float64) (w votes) {
	sharpness := settings.sharpness * math.Pow(r.Runs, 0.6)
	penalty := 0.0
	for k := range w {
		// Predictors that have always agreed, or always abstained, have the same record.
		if r.Runs > 0 && (k == 0 || r.Long[k] != r.Long[k-1] || r.Short[k] != r.Short[k-1]) {
			penalty = sharpness*math.Log(r.Long[k]) + settings.haste*math.Log(r.Short[k])
		}
		w[k] = trust*logPrior[k] - penalty
	}
	best := slices.Max(w[:])
	for k := range w {
		w[k] = math.Exp(max(w[k]-best, -30)) // above 0, since the best may abstain
	}
	return w
}

// priorTrust is the power to which the prior is raised. At 1, its early leaders would never be overtaken.
const priorTrust = 0.5

// learnPrior moves the prior towards a model's weights. It serves young types, so they teach it most.
func (p *Pool) learnPrior(m *Model) {
	weights := m.Record.weights(p.logPrior(), priorTrust)
	total := 0.0
	for _, w := range weights {
		total += w
	}
	rate := 0.08 / math.Sqrt(float64(m.Seen))
	for k, w := range weights {
		p.Prior[k] += rate * (w/total - p.Prior[k])
	}
	p.priorLogged = false
}

// logPrior has a floor, so that no predictor is ruled out.
func (p *Pool) logPrior() *votes {
	const least = 0.05 / float64(len(p.Prior))
	if !p.priorLogged {
		for k, share := range p.Prior {
			p.priorLogs[k] = math.Log(share + least)
		}
		p.priorLogged = true
	}
	return &p.priorLogs
}
