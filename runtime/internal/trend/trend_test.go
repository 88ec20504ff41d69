package trend

import (
	"slices"
	"strconv"
	"testing"

	"github.com/verge-runtime/verge/internal/chart"
)

func TestASnapshotEndsWithThisMoment(t *testing.T) {
	nowS := 0.0
	trend := New(func() float64 { return nowS }, func() float64 { return 5 * nowS })
	trend.sample()
	nowS = 4
	for _, met := range []*bool{new(true), new(true), new(false), nil} {
		trend.AddWorkflow(met)
	}
	for range 2 { // a snapshot keeps nothing
		readings, _ := trend.Snapshot()
		if want := []chart.Reading{{}, {AtS: 4, EnergyJ: 20, Met: 2, Missed: 1}}; !slices.Equal(readings, want) {
			t.Errorf("got %v, want %v", readings, want)
		}
	}
}

func TestOnlyTheLatestSwapsAreKept(t *testing.T) {
	zero := func() float64 { return 0 }
	trend := New(zero, zero)
	for i := range keptSwaps + 3 {
		trend.AddSwap(strconv.Itoa(i))
	}
	if _, swaps := trend.Snapshot(); len(swaps) != keptSwaps || swaps[0].Policy != "3" {
		t.Errorf("got %v", swaps)
	}
}
