package trainer

import (
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/sim"
)

// Training minimises
//
//	log(energy) + price × (share of deadlines missed) + makespanPrice × makespan / eft's makespan
//
// The price of a miss is a Lagrange multiplier: it rises while the deadline target
// is missed and falls while it is beaten. Its cap says that a point of deadlines is
// never worth more than that many percent of energy, in case the target is out of reach.
var (
	firstMissPrice = tune("P0", 1)
	leastMissPrice = tune("PMIN", 0.2)
	mostMissPrice  = tune("PMAX", 4)
	// makespanPrice keeps workflows that have no deadline, or have missed it, moving.
	makespanPrice = tune("MU", 0.05)
	priceRate     = tune("PRATE", 2)
)


func (e *env) play(p sched.Policy, opts sim.Options) (*sim.Result, error) {
	opts.Noise = e.Noise
	return sim.Run(e.Scenario.Cluster, e.Scenario.Arrivals(opts.Seed), p, opts)
}

func (e *env) makespanS() float64 { return max(e.eft.MakespanMeanS(), 1e-6) }

// cost is the objective of a run, apart from its deadlines.
func (e *env) cost(r *sim.Result) float64 {
	failed := 1 - float64(r.Completed)/float64(r.Workflows)
	return math.Log(r.EnergyJoules+1e-9) + makespanPrice*r.MakespanMeanS()/e.makespanS() + mostMissPrice*failed
}

// lateness is a soft count of one missed deadline: near 0 well before it, near 1
// well after. A step would give no hint of which way is better.
func lateness(w *sched.Workflow, endsAt float64) float64 {
	if w.DeadlineS == 0 {
		return 0
	}
	over := (endsAt-w.SubmittedAt)/w.DeadlineS - 1
	cost := softW / (1 + math.Exp(-over/softness))
	if over > 1e-6 { // projected ends carry the rounding of a float32
		cost += 1 - softW + lin*math.Log1p(over)
	}
	return cost
}

var lin, local = tune("LIN", 1), tune("LOCAL", 0.3)
var softW = tune("SOFTW", 0.2)
var softness = tune("SOFT", 0.02)

var ramp = tune("RAMP", 0.3)

func (t *Trainer) missPrice(i int) float64 {
	if t.From != nil { return t.state.MissPrices[i] }
	return t.state.MissPrices[i] * math.Pow(0.02, max(0, 1-t.Done()/t.method.polishFrom/ramp))
}

func (t *Trainer) adjustPrice(i int, hitRate float64) {
	if t.missPrice(i) < t.state.MissPrices[i] {
		return
	}
	step := max(-0.3, min(0.3, priceRate*(t.envs[i].target-hitRate)))
	t.state.MissPrices[i] = max(leastMissPrice, min(mostMissPrice, t.state.MissPrices[i]*math.Exp(step)))
}

// validate plays the present weights greedily on arrivals that training never
// draws, and keeps them if they are the best so far.
func (t *Trainer) validate() error {
	envs, seeds := t.envs[len(t.Workload.Training):], 1
	if len(envs) == 0 {
		const tasks = 40_000
		envs, seeds = t.envs[:1], min(max(tasks/t.envs[0].eft.Tasks, 1), 64)
	}
	results := make([]*sim.Result, len(envs)*seeds)
	err := t.parallel(len(results), func(w *worker, i int) (err error) {
		copy(w.weights, t.state.Actors)
		results[i], err = envs[i/seeds].play(w.greedy, sim.Options{Seed: validationSeed + uint64(i)})
		return err
	})
	if err != nil {
		return err
	}
	// Validation takes at most about a tenth of the run.
	t.state.ValidateAt = t.state.Steps
	for _, r := range results {
		t.state.ValidateAt += 5 * int64(r.Tasks)
	}
	cost := 0.0
	for i, e := range envs {
		hitRate := 0.0
		for _, r := range results[i*seeds:][:seeds] {
			cost, hitRate = cost+e.cost(r)/float64(seeds), hitRate+r.HitRate()/float64(seeds)
		}
		cost += mostMissPrice * max(0, e.target-hitRate)
	}
	if tune("V", 0) > 0 {
		var s summary
		for _, r := range results {
			s.add(r)
		}
		p := s.progress("")
		println("val", int(100*t.Done()), int(p.EnergyOverFloor*1000), int(p.DeadlineHitRate*1000), int(p.MakespanMeanS), int(1000*cost/float64(len(envs))), int(100*t.state.MissPrices[0]), t.state.Steps/1000000)
	}
	if cost < t.state.BestCost || t.state.Best == nil || t.method.paper {
		t.state.Best, t.state.BestCost = slices.Clone(t.state.Actors), cost
	}
	return nil
}

// summary averages the runs of an iteration.
type summary struct{ runs, logOverFloor, hitRate, makespanS, price float64 }

func (s *summary) add(r *sim.Result) {
	s.runs++
	s.logOverFloor += math.Log((r.EnergyJoules + 1e-9) / (r.FloorJoules + 1e-9))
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
