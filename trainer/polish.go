package trainer

import (
	"math"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/sim"
)

var (
	polishSteps = int(tune("ESSTEPS", 200_000))
	polishNoise = tune("SIGMA", 0.03)
	polishRate  = tune("ESLR", 0.005)
)

// polishIteration takes one step of an evolution strategy. PPO optimises a policy
// that explores, by a discounted share-out of the objective; this optimises the
// greedy policy that is shipped, by the objective of whole runs.
//
// Each pair of runs tries a random change to the node actor's weights and its
// opposite, on the same arrivals.
func (t *Trainer) polishIteration() (Progress, error) {
	s, rng := &t.state, t.random(streamEpisodes)
	if s.Polisher.Steps == 0 {
		copy(s.Actors, s.Best)
	}
	pairs, first := t.draw(rng, polishSteps, 2), t.arch.Shape()[:1].Size()
	seeds, changes := make([]uint64, len(pairs)), make([][]float32, len(pairs))
	for i := range pairs {
		seeds[i], changes[i] = trainingSeed(rng), make([]float32, len(s.Actors)-first)
		for j := range changes[i] {
			changes[i][j] = float32(polishNoise * rng.NormFloat64())
		}
	}

	results, costs := make([]*sim.Result, 2*len(pairs)), make([]float64, 2*len(pairs))
	err := t.parallel(len(results), func(w *worker, i int) (err error) {
		pair, sign := i/2, float32(1-2*(i%2))
		copy(w.weights, s.Actors)
		for j, change := range changes[pair] {
			w.weights[first+j] += sign * change
		}
		e, late := t.envs[pairs[pair]], 0.0
		r, err := e.play(w.greedy, sim.Options{Seed: seeds[pair], Ended: func(w *sched.Workflow, now float64) { late += lateness(w, now) }})
		if err == nil {
			results[i], costs[i] = r, e.cost(r)+s.MissPrices[pairs[pair]]*late/float64(max(r.WithDeadline, 1))
		}
		return err
	})
	if err != nil {
		return Progress{}, err
	}

	var sum summary
	grads := make([]float32, len(s.Actors)-first)
	for i, env := range pairs {
		// The root keeps one wild run from outweighing the rest.
		gap := costs[2*i] - costs[2*i+1]
		gap = math.Copysign(math.Pow(math.Abs(gap), tune("POW", 0.7)), gap)
		for j, change := range changes[i] {
			grads[j] += float32(gap) * change
		}
		t.account(&sum, env, results[2*i:][:2])
	}
	left := (1 - t.Done()) / (1 - t.method.polishFrom)
	s.Polisher.Step(s.Actors[first:], grads, polishRate*(0.2+0.8*left), math.Inf(1))
	return sum.progress("polish"), nil
}
