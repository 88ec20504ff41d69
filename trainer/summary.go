package trainer

import (
	"math"

	"github.com/verge-runtime/verge/sim"
)

// summary averages the runs of an iteration.
type summary struct{ runs, logOverFloor, hitRate, makespanS, price float64 }

func (s *summary) add(r *sim.Result) {
	s.runs++
	s.logOverFloor += logOverFloor(r)
	s.hitRate += r.HitRate()
	s.makespanS += r.MakespanMeanS()
}

func (s *summary) progress(phase string) Progress {
	return Progress{
		Phase: phase, EnergyOverFloor: math.Exp(s.logOverFloor / s.runs), DeadlineHitRate: s.hitRate / s.runs,
		MakespanMeanS: s.makespanS / s.runs, MissPrice: s.price / s.runs,
	}
}

// account counts the runs of one training case, and moves its price.
func (t *Trainer) account(s *summary, env int, results []*sim.Result) {
	hitRate := 0.0
	for _, r := range results {
		s.add(r)
		s.price += t.state.MissPrices[env]
		t.state.Steps += int64(r.Tasks)
		hitRate += r.HitRate() / float64(len(results))
	}
	t.adjustPrice(env, hitRate)
}
