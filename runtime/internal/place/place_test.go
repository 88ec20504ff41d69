package place

import (
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

func earliestFinish(o *observation.Observation) policies.Decision {
	return policies.Decision{Node: heuristics.EFT(o), By: policies.Identity{Name: "eft"}}
}

// Node a is twice as fast as b, until each case changes it.
func TestTheStateOfANodeReachesThePolicy(t *testing.T) {
	for name, c := range map[string]struct {
		change func(a, b *api.PlaceNode)
		want   string // a node, or part of an error
	}{
		"idle":          {func(_, _ *api.PlaceNode) {}, "a"},
		"busy":          {func(a, _ *api.PlaceNode) { a.BusyCores, a.BusyForS = 2, 60 }, "b"},
		"asleep":        {func(a, _ *api.PlaceNode) { a.Sleep = &api.PlaceSleep{Asleep: true, WakeS: 60} }, "b"},
		"far from data": {func(_, b *api.PlaceNode) { b.InputBytes = 1e12 }, "b"},
		"ineligible":    {func(a, _ *api.PlaceNode) { a.Ineligible = true }, "b"},
		"none eligible": {func(a, b *api.PlaceNode) { a.Ineligible, b.Ineligible = true, true }, "marked ineligible"},
		"overfull":      {func(a, _ *api.PlaceNode) { a.BusyCores = 3 }, "more of it is busy"},
		"negative":      {func(a, _ *api.PlaceNode) { a.InputBytes = -1 }, "not negative"},
		"unknown tier":  {func(a, _ *api.PlaceNode) { a.Tier = "fog" }, "neither edge nor cloud"},
	} {
		r := &api.PlaceRequest{Task: api.PlaceTask{RuntimeS: 10}, Nodes: []api.PlaceNode{{Name: "a", Cores: 2, Speed: 2}, {Name: "b", Cores: 2}}}
		c.change(&r.Nodes[0], &r.Nodes[1])
		got, err := Answer(r, earliestFinish)
		isNode := len(c.want) == 1
		if isNode && (got.Node != c.want || got.Policy != "eft") || !isNode && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %+v and %v, want %s", name, got, err, c.want)
		}
	}
}
