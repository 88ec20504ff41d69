package estimator_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
)

// memoryLaw gives the peak of a type's nth run, in units of the type's own scale, for an input from 1 to 10.
type memoryLaw func(rng *rand.Rand, n int, input float64) float64

func jitter(rng *rand.Rand, spread float64) float64 { return math.Exp(spread * rng.NormFloat64()) }

const memoryRuns = 200

func shifting(before, after float64) memoryLaw {
	return func(rng *rand.Rand, n int, _ float64) float64 {
		if n < memoryRuns/3 {
			return before * jitter(rng, 0.05)
		}
		return after * jitter(rng, 0.05)
	}
}

var memoryFamilies = []struct {
	name string
	law  memoryLaw
	most float64 // that may be reserved, over what the largest peak so far would reserve
}{
	{"constant", func(*rand.Rand, int, float64) float64 { return 1 }, 1.03},
	{"constant, with noise", func(rng *rand.Rand, _ int, _ float64) float64 { return jitter(rng, 0.1) }, 1.03},
	{"in proportion to its input", func(rng *rand.Rand, _ int, input float64) float64 { return input * jitter(rng, 0.05) }, 0.7},
	{"a base, and some for its input", func(rng *rand.Rand, _ int, input float64) float64 { return (5 + input) * jitter(rng, 0.05) }, 0.8},
	{"heavy-tailed", func(rng *rand.Rand, _ int, _ float64) float64 { return math.Pow(1-rng.Float64(), -1/2.0) }, 0.85},
	{"large one time in five", func(rng *rand.Rand, _ int, _ float64) float64 {
		return float64(1+3*(rng.IntN(5)/4)) * jitter(rng, 0.05)
	}, 1.03},
	{"shifting up", shifting(1, 3), 1.05},
	{"shifting down", shifting(3, 1), 0.7},
	{"creeping up", func(rng *rand.Rand, n int, _ float64) float64 { return (1 + float64(n)/memoryRuns) * jitter(rng, 0.02) }, 1.05},
}

func scoreMemory(t *testing.T, law memoryLaw, seed uint64) *estimator.MemoryScore {
	const types = 8
	rng := rand.New(rand.NewPCG(seed, 17))
	history := func(yield func(*workflow.HistoryRow, error) bool) {
		for i := range types * memoryRuns {
			kind, input := i%types, 1+9*rng.Float64()
			r := row(strconv.Itoa(kind), "", input*1e8, 10)
			r.Usage = workflow.UsageOf(1e8*float64(1+kind)*law(rng, i/types, input), 0)
			yield(r, nil)
		}
	}
	report, err := (&estimator.Evaluation{Estimator: estimator.NewAuto()}).Run(history)
	if err != nil {
		t.Fatal(err)
	}
	return report.Memory
}

func TestMemoryIsCoveredInEachMadeUpFamily(t *testing.T) {
	for _, family := range memoryFamilies {
		for seed := range uint64(2) {
			s := scoreMemory(t, family.law, seed)
			ratio := s.Learned.Reserved / s.Largest.Reserved
			t.Logf("%-32s covers %.1f%% (%.1f%%), and reserves %.2f of the largest so far", family.name, 100*s.Learned.Coverage, 100*s.Largest.Coverage, ratio)
			if s.Learned.Coverage < 0.95 || ratio > family.most {
				t.Errorf("%s, seed %d: it covers %.3f and reserves %.3f; want at least 0.95 and at most %g", family.name, seed, s.Learned.Coverage, ratio, family.most)
			}
		}
	}
}
