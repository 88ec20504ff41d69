package ensemble

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
)

func TestTheOrderBySizeGivesWhatSortingDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	// Sizes repeat, and some differ by less than a distance can hold.
	size := func() float64 {
		return [...]float64{0, 1, 3, 7, 1e13, 1e13 + 1, 1e13 + 2, 1e6 * rng.Float64()}[rng.IntN(8)]
	}
	m, p := &Model{Window: 40}, NewPool()
	for range 300 {
		m.Learn(p, &workflow.Run{InputBytes: size()}, 1, NoOutside)
		logSize := math.Log1p(size())
		var got, want []neighbour
		for i, r := range slices.Backward(m.Runs) {
			want = append(want, neighbour{float32(math.Abs(r.LogSize - logSize)), int32(i)})
		}
		slices.SortStableFunc(want, func(a, b neighbour) int { return cmp.Compare(a.distance, b.distance) })
		m.sizeOrder().outwards(m.Runs, logSize, new([]int32), func(c neighbour) bool {
			got = append(got, c)
			return true
		})
		if !slices.Equal(got, want) {
			t.Fatalf("after %d runs:\n got %v\nwant %v", m.Seen, got, want)
		}
	}
}
