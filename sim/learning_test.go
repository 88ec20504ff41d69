package sim_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/sim/scenario"
)

// Twenty workflows of the paper scenario's are drawn 2,000 times, with the same deadlines
// and true run times throughout. First guesses are off by up to five times, either way.
func TestTheEstimatorWinsBackWhatWrongGuessesLose(t *testing.T) {
	p, err := (&policies.Source{Name: policies.Default}).Load("")
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	paper, rng := scenario.Paper(), rand.New(rand.NewPCG(1, 1))
	paper.Count = 20
	var truths []*workflow.Workflow
	guesses := map[*workflow.Workflow]*workflow.Workflow{}
	for a := range paper.Arrivals(1) {
		w := a.Workflow
		w.Name = strconv.Itoa(len(truths))
		truths, guesses[w] = append(truths, w), w.Clone()
		for i := range w.Tasks {
			guesses[w].Tasks[i].RuntimeS *= math.Pow(5, 2*rng.Float64()-1)
		}
		guesses[w].Retime()
	}
	s := scenario.Of("repeated", paper.Cluster, truths)
	s.Count, s.Rate, s.Deadline = 2000, paper.Rate, paper.Deadline
	if err := s.Prepare(); err != nil {
		t.Fatal(err)
	}
	for _, noise := range []float64{0, 0.2} {
		met := func(hidden bool, e *estimator.Auto) float64 {
			r, err := sim.Run(s.Cluster, func(yield func(sim.Arrival) bool) {
				for a := range s.Arrivals(1) {
					if hidden {
						a.Workflow = guesses[a.Workflow]
					}
					if !yield(a) {
						return
					}
				}
			}, p, sim.Options{Seed: 1, Noise: noise, Estimator: e})
			if err != nil {
				t.Fatal(err)
			}
			return r.HitRate()
		}
		known, guessed, learned := met(false, nil), met(true, nil), met(true, estimator.NewAuto())
		t.Logf("noise %g: deadlines met: %.3f known, %.3f guessed, %.3f learned", noise, known, guessed, learned)
		if known-guessed < 0.05 || noise == 0 && learned-guessed < 0.9*(known-guessed) {
			t.Error("it must win back 90% of a gap of five points or more")
		}
	}
}
