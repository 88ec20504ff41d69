package trainer

import (
	"math"
	"slices"
	"sync"

	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/trainer/internal/actors"
)

// Health shows whether PPO's updates are sound.
type Health struct {
	KL                float64 `json:"kl"`            // between the policy that played and the one being updated
	Entropy           float64 `json:"entropy"`       // of the two actors together
	ClipFraction      float64 `json:"clip_fraction"` // of choices whose ratio was clipped
	ExplainedVariance float64 `json:"explained_variance"`
}

// ppoIteration is the body of the scheduling paper's Algorithm 2: play episodes,
// estimate advantages, then update both actors and the critic on minibatches.
func (t *Trainer) ppoIteration() (Progress, error) {
	m, rng := &t.method, t.random(streamEpisodes)

	// Play. The episodes of a group share their arrivals.
	groups := t.draw(rng, m.stepsPerIteration, m.twins)
	seeds := make([]uint64, len(groups))
	for i := range seeds {
		seeds[i] = trainingSeed(rng)
	}
	for len(t.pool) < len(groups)*m.twins {
		t.pool = append(t.pool, &episode{})
	}
	episodes := t.pool[:len(groups)*m.twins]
	err := t.parallel(len(episodes), func(w *worker, i int) error {
		return episodes[i].play(w, t.envs[groups[i/m.twins]], seeds[i/m.twins], uint64(i), m.paper)
	})
	if err != nil {
		return Progress{}, err
	}

	// Estimate advantages.
	_ = t.parallel(len(groups), func(_ *worker, g int) error {
		if twins := episodes[g*m.twins:][:m.twins]; m.paper {
			twins[0].creditAsPaper()
		} else {
			t.envs[groups[g]].credit(twins, t.state.MissPrices[groups[g]])
		}
		return nil
	})
	var steps []*step
	var sum summary
	for g, env := range groups {
		var results []*sim.Result
		first := len(steps)
		for _, ep := range episodes[g*m.twins:][:m.twins] {
			results = append(results, ep.result)
			for i := range ep.steps {
				steps = append(steps, &ep.steps[i])
			}
		}
		normalise(steps[first:])
		t.account(&sum, env, results)
	}

	p := sum.progress("ppo")
	p.Health = t.update(steps)
	return p, nil
}

// normalise gives advantages a mean of 0 and a deviation of 1.
func normalise(steps []*step) {
	mean, variance := moments(steps, func(s *step) float32 { return s.advantage })
	scale := 1 / math.Sqrt(variance+1e-12)
	for _, s := range steps {
		s.advantage = float32((float64(s.advantage) - mean) * scale)
	}
}

func moments(steps []*step, of func(*step) float32) (mean, variance float64) {
	for _, s := range steps {
		x := float64(of(s))
		mean, variance = mean+x, variance+x*x
	}
	n := float64(len(steps))
	return mean / n, max(variance/n-mean*mean/(n*n), 0)
}

func (t *Trainer) update(steps []*step) (h Health) {
	m, rng := &t.method, t.random(streamMinibatches)
	_, residual := moments(steps, func(s *step) float32 { return s.target - s.value })
	_, total := moments(steps, func(s *step) float32 { return s.target })

	size, count := min(m.minibatch, len(steps)), m.minibatches
	if count == 0 {
		count = m.epochs * (len(steps) / size)
	}
	var batches [][]*step
	for len(batches) < count {
		rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
		batches = slices.AppendSeq(batches, slices.Chunk(slices.Clone(steps[:len(steps)/size*size]), size))
	}
	var learning sync.WaitGroup
	for i, networks := range m.apart {
		learning.Go(func() { t.learn(networks, t.workers[i*m.shards:][:m.shards], batches[:count]) })
	}
	learning.Wait()

	n := float64(count * size)
	for _, w := range t.workers {
		h.KL, h.Entropy, h.ClipFraction = h.KL+w.health.KL/n, h.Entropy+w.health.Entropy/n, h.ClipFraction+w.health.ClipFraction/(2*n)
		w.health = Health{}
	}
	h.ExplainedVariance = 1 - residual/(total+1e-12)
	return h
}

// learn takes a step on each minibatch. Shard k always goes to worker k, and sums are
// taken in that order, so that the result does not depend on timing.
func (t *Trainer) learn(networks actors.Networks, workers []*worker, batches [][]*step) {
	for _, batch := range batches {
		shards := slices.Collect(slices.Chunk(batch, (len(batch)+len(workers)-1)/len(workers)))
		_ = t.parallel(len(shards), func(_ *worker, k int) error {
			workers[k].gradients(networks, shards[k], 1/float32(len(batch)), float32(t.method.entropy*t.decay()))
			return nil
		})
		t.descend(networks, workers[:len(shards)])
	}
}

// decay falls from 1 to a tenth over PPO's part of the run.
func (t *Trainer) decay() float64 {
	if t.method.paper {
		return 1
	}
	return 1 - 0.9*t.Done()/t.polishFrom()
}

// descend sums the workers' gradients and takes one step of Adam on each network.
func (t *Trainer) descend(networks actors.Networks, workers []*worker) {
	const maxNorm = 0.5
	m, s, tier := &t.method, &t.state, t.arch.Shape()[:1].Size()
	step := func(wanted bool, optimiser int, weights []float32, rate float64, grads func(*worker) []float32) {
		if !wanted {
			return
		}
		sum := grads(workers[0])
		for _, w := range workers[1:] {
			for i, g := range grads(w) {
				sum[i] += g
			}
		}
		s.Optimisers[optimiser].Step(weights, sum, rate*t.decay(), maxNorm)
	}
	tierRate := m.actorRate
	if m.paper && s.Iteration < paperSlowEpisodes {
		tierRate *= paperSlowFactor
	}
	step(networks.Tier, 0, s.Actors[:tier], tierRate, func(w *worker) []float32 { return w.net.Grads[:tier] })
	step(networks.Node, 1, s.Actors[tier:], m.actorRate, func(w *worker) []float32 { return w.net.Grads[tier:] })
	step(networks.Critic, 2, s.Critic, m.criticRate, func(w *worker) []float32 { return w.critic.Grads })
}

// gradients sets the worker's gradients to those of the loss on some steps, each
// with the given weight, and returns that loss.
func (w *worker) gradients(networks actors.Networks, steps []*step, weight, entropyBonus float32) (loss float64) {
	w.batch, w.states = w.batch[:0], w.states[:0]
	for _, s := range steps {
		w.batch = append(w.batch, &s.Decision)
	}

	// One advantage guides both actors. Each logit is overwritten with its gradient.
	for i, logits := range w.actors.Forward(w.batch, networks) {
		s := steps[i]
		if networks.Tier && s.OneTier() {
			clear(logits.Tiers)
		} else if networks.Tier {
			loss += w.clippedLoss(logits.Tiers, s.Chosen, s.logProbs[0], s.advantage, weight, entropyBonus)
		}
		if networks.Node {
			loss += w.clippedLoss(logits.Nodes, s.choice, s.logProbs[1], s.advantage, weight, entropyBonus)
		}
	}
	if w.actors.Backward(w.batch, networks); !networks.Critic {
		return loss
	}

	// The critic's loss is half its squared error (equation 21).
	for _, s := range steps {
		w.states = append(w.states, s.State...)
	}
	critic := w.critic.MLPs[0]
	values := critic.Forward(w.states)
	for i, s := range steps {
		miss := values[i] - s.target
		values[i], loss = weight*miss, loss+float64(weight*miss*miss/2)
	}
	critic.Backward(values, false)
	return loss
}

// clippedLoss is the negative of equation 25, less a bonus for entropy, for one actor.
func (w *worker) clippedLoss(logits []float32, choice int, oldLogProb, advantage, weight, entropyBonus float32) float64 {
	var small [16]float32
	probs := logSoftmax(logits, small[:0])
	entropy := float32(0)
	for i, p := range probs {
		entropy -= p * logits[i]
	}
	logRatio := min(logits[choice]-oldLogProb, 10)
	ratio := float32(math.Exp(float64(logRatio)))
	gain, slope := ratio*advantage, ratio*advantage // slope is by the log probability
	if clipped := max(1-clipRange, min(1+clipRange, ratio)) * advantage; clipped < gain {
		gain, slope = clipped, 0
		w.health.ClipFraction++
	}
	w.health.KL += float64(ratio - 1 - logRatio)
	w.health.Entropy += float64(entropy)

	for i, p := range probs {
		logits[i] = weight * p * (slope + entropyBonus*(logits[i]+entropy))
	}
	logits[choice] -= weight * slope
	return float64(-weight * (gain + entropyBonus*entropy))
}
