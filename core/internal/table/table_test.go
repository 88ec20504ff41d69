package table

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestItAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var table Table[int]
	twin := map[int]*int{}
	for range 20_000 {
		id := rng.IntN(8) + recentSlots*rng.IntN(4)
		if rng.IntN(2) == 0 {
			twin[id] = new(id)
			table.Put(id, twin[id])
		} else {
			delete(twin, id)
			table.Delete(id)
		}
		var ids []int
		for value := range table.All() {
			ids = append(ids, *value)
		}
		if table.Get(id) != twin[id] || table.Len() != len(twin) || !slices.Equal(ids, slices.Sorted(maps.Keys(twin))) {
			t.Fatalf("after a change to %d it has %v", id, ids)
		}
	}
}
