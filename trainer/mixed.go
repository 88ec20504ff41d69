package trainer

import (
	"math/rand/v2"

	"github.com/verge-runtime/verge/sim/scenario"
)

// Mixed is the workload of the shipped policy: hundreds of generated clusters,
// rates and shapes of workflow, a quarter of them with noisy run times.
func Mixed() Workload {
	const (
		training, validation = 600, 100
		firstSeed            = 1 << 40 // no scenario that people name by a seed is among these
	)
	rng := rand.New(rand.NewPCG(firstSeed, 0))
	cases := make([]Case, training+validation)
	for i := range cases {
		cases[i] = Case{Scenario: scenario.Varied(firstSeed + uint64(i)), Noise: max(0, 1.6*rng.Float64()-1.2), AgainstEFT: true}
	}
	return Workload{Name: "mixed", Training: cases[:training], Validation: cases[training:]}
}
