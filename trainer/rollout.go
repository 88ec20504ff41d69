package trainer

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/trainer/internal/actors"
)

// step is one decision of an episode.
type step struct {
	actors.Decision
	choice   int        // among the nodes offered
	logProbs [2]float32 // of the tier, and of the node within it

	task         *sched.Task
	atS          float64
	spentJoules  float64 // by the whole cluster before it; for the paper's reward
	wastedJoules float64 // the energy that it adds, above the task's floor
	slackS       float64
	endS         float64 // the soonest that its workflow can now end
	bestEndS     float64 // the same, had it taken the earliest finish

	reward, value, advantage, target float32
}

// episode is one run of the simulator under the exploring policy.
type episode struct {
	steps  []step
	endsAt []float64 // by workflow; +Inf if it did not complete
	result *sim.Result

	worker *worker
	rng    *rand.Rand
	placed int // steps whose task is known
}

func (ep *episode) play(w *worker, e *env, arrivals, exploration uint64, paper bool) (err error) {
	if cap(ep.steps) > 4*e.eft.Tasks {
		ep.steps = nil // or every episode would come to hold as much as the longest
	}
	*ep = episode{steps: ep.steps[:0], endsAt: ep.endsAt[:0], worker: w, rng: rand.New(rand.NewPCG(arrivals, exploration))}
	ep.result, err = e.play(ep, sim.Options{
		Seed: arrivals,
		Placed: func(t *sched.Task, s *sched.Scheduler) {
			st := &ep.steps[ep.placed]
			if st.task, st.atS = t, t.PlacedAt; paper {
				st.spentJoules = s.EnergyJoules(t.PlacedAt)
			}
			ep.placed++
		},
		Ended: func(w *sched.Workflow, now float64) {
			for len(ep.endsAt) <= w.ID {
				ep.endsAt = append(ep.endsAt, math.Inf(1))
			}
			if !w.Incomplete {
				ep.endsAt[w.ID] = now
			}
		},
	})
	if err != nil {
		return err
	}
	for steps := range slices.Chunk(ep.steps, 256) {
		w.states = w.states[:0]
		for i := range steps {
			w.states = append(w.states, steps[i].State...)
		}
		for i, value := range w.critic.MLPs[0].Forward(w.states) {
			steps[i].value = value
		}
	}
	return ep.result.FirstFault
}

// Place samples a tier, then a node in it.
func (ep *episode) Place(o *observation.Observation) (int, error) {
	ep.steps = slices.Grow(ep.steps, 1)[:len(ep.steps)+1]
	s := &ep.steps[len(ep.steps)-1] // its slices are reused from an earlier iteration
	tiers := ep.worker.actors.Observe(o, &s.Decision, true)
	switch s.Chosen, s.logProbs[0] = 0, 0; {
	case s.Edges == 0:
		s.Chosen = 1
	case !s.OneTier():
		s.Chosen, s.logProbs[0] = sample(ep.rng, tiers)
	}
	s.choice, s.logProbs[1] = sample(ep.rng, ep.worker.actors.Within(&s.Decision))

	chosen := int(s.Offered()[s.choice])
	t, n := o.Task(), o.Node(chosen)
	s.wastedJoules, s.slackS = float64(n.AddedEnergyJ-t.FloorEnergyJ), float64(n.SlackS)
	s.endS, s.bestEndS = float64(n.FinishS+t.PathAfterS), float64(t.BestFinishS+t.PathAfterS)
	return chosen, nil
}

// sample draws from the softmax of the logits, which it overwrites.
func sample(rng *rand.Rand, logits []float32) (choice int, logProb float32) {
	var small [16]float32
	probs := logSoftmax(logits, small[:0])
	for left := rng.Float32(); choice < len(probs)-1; choice++ {
		if left -= probs[choice]; left < 0 {
			break
		}
	}
	return choice, logits[choice]
}

// logSoftmax turns logits into log probabilities, and appends the probabilities to probs.
func logSoftmax(logits, probs []float32) []float32 {
	top, sum := slices.Max(logits), float32(0)
	for _, x := range logits {
		p := float32(math.Exp(float64(max(x-top, -40))))
		probs, sum = append(probs, p), sum+p
	}
	shift := top + float32(math.Log(float64(sum)))
	for i := range logits {
		logits[i], probs[i] = logits[i]-shift, probs[i]/sum
	}
	return probs
}
