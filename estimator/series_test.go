package estimator

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator/internal/ibk"
)

func TestResampleAndAsymmetryByHand(t *testing.T) {
	s, _ := Resample(&workflow.HistoryRow{RuntimeS: 32, Usage: workflow.Usage{"t_s": {4, 8, 30}, "m": {10, 50, 6}}}, "m")
	if s[0] != 10 || s[5] != 30 || s[18] != 28 || s[31] != 6 {
		t.Errorf("resampled to %v", s)
	}
	// One step up among 30 differences at a lag of 2 shows in two of them.
	var step [Steps]float32
	for i := 16; i < Steps; i++ {
		step[i] = 7
	}
	if got, want := asymmetry(&step, 2), (2.0/30)/math.Pow(2.0/30, 1.5); math.Abs(got-want) > 1e-5 {
		t.Errorf("asymmetry: got %g, want %g", got, want)
	}
}

func TestNearestMatchesItsNaiveTwin(t *testing.T) {
	const size = 20
	rng := rand.New(rand.NewPCG(1, 1))
	var w ibk.Window
	var search ibk.Search
	var rows [][4]float64 // size, a metric that follows the target, one that does not, node
	for i := range 200 {
		target := rng.Float64()
		r := [4]float64{1e9 * rng.Float64(), -3 * target, float64(i % 2), float64(rng.IntN(3))}
		query := r[:3]
		if i >= size {
			search.Select(&w, 1, 0.95)
			rows = rows[len(rows)-size:]
			want, least := 0, math.Inf(1)
			for k, other := range rows {
				d := min(math.Abs(other[3]-r[3]), 1)
				for c := range 2 {
					low, high := math.Inf(1), math.Inf(-1)
					for _, o := range rows {
						low, high = min(low, o[c]), max(high, o[c])
					}
					gap := (other[c] - r[c]) / (high - low)
					d += gap * gap
				}
				if d <= least {
					want, least = k, d
				}
			}
			if got := search.Nearest(query, uint32(r[3]), []int{0})[0]; got != want {
				t.Fatalf("row %d: got %d, want %d", i, got, want)
			}
		}
		rows = append(rows, r)
		w.Add(query, uint32(r[3]), target, size)
	}
}
