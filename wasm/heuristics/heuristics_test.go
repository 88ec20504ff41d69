package heuristics

import (
	"testing"

	"github.com/verge-runtime/verge/core/observation"
)

// observe puts first a node that every rule would take, if only it were eligible.
func observe(nodes ...observation.Node) *observation.Observation {
	o := observation.New(1 + len(nodes))
	for i, n := range nodes {
		n.Eligible = 1
		*o.Node(i + 1) = n
	}
	return o
}

func TestEachRuleTakesItsOwnNode(t *testing.T) {
	o := observe(
		observation.Node{FinishS: 2, RunS: 2, IdleWatts: 10, Utilisation: 0.5, BusyWatts: 180, SlackS: 8, AddedEnergyJ: 90},
		observation.Node{FinishS: 50, RunS: 5, WaitS: 45, IdleWatts: 1, SlackS: -40, AddedEnergyJ: 1},
		observation.Node{FinishS: 4, RunS: 4, IdleWatts: 5, SlackS: 6, AddedEnergyJ: 30},
		observation.Node{FinishS: 10, RunS: 10, IdleWatts: 3, AddedEnergyJ: 20},
	)
	got, want := [...]int{EFT(o), EES(o), EDA(o), Thrift(o)}, [...]int{1, 2, 3, 4}
	if got != want {
		t.Errorf("eft, ees, eda and thrift take %v, not %v", got, want)
	}
}

func TestThriftTakesTheEarliestOfEqualsAndOfTheLate(t *testing.T) {
	equals := observe(observation.Node{FinishS: 5, AddedEnergyJ: 1}, observation.Node{FinishS: 4, AddedEnergyJ: 1})
	late := observe(observation.Node{FinishS: 5, SlackS: -2, AddedEnergyJ: 1}, observation.Node{FinishS: 4, SlackS: -1, AddedEnergyJ: 9})
	if Thrift(equals) != 2 || Thrift(late) != 2 {
		t.Errorf("it takes %d and %d", Thrift(equals), Thrift(late))
	}
}

func TestRandomSharesSeedsEvenlyAmongEligibleNodes(t *testing.T) {
	o := observe(make([]observation.Node, 4)...)
	var counts [5]int
	for i := range uint32(256) {
		o.SetSeed(i << 24)
		counts[Random(o)]++
	}
	if counts != [5]int{0, 64, 64, 64, 64} {
		t.Errorf("got %v", counts)
	}
}
