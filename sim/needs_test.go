package sim_test

import (
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

func TestAFanOutLearnsItsNeedsAsOnAGateway(t *testing.T) {
	c, err := formats.ParseCluster("cluster", []byte("nodes: [{name: pi, cores: 4, memory: 1GB, idle_watts: 1, busy_watts: 5}]"))
	if err != nil {
		t.Fatal(err)
	}
	for keys, want := range map[string][]float64{
		"actual_memory: 600MB":            {0, 0, 0, 0, 10, 20, 30},
		"actual_memory: 600MB, memory: 0": {0, 0, 0, 0, 10, 10, 10},
		"actual_cores: 2":                 {0, 0, 0, 0, 10, 10, 20},
		"actual_cores: 2, cores: 1":       {0, 0, 0, 0, 10, 10, 10},
		"actual_cores: 0.1":               {0, 0, 0, 0, 10, 10, 10},
	} {
		workflows, err := formats.ParseWorkflows("w", []byte("tasks: [{name: a, each: 1..7, runtime: 10, "+keys+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		w, err := workflows[0].Expand(nil, 10)
		if err != nil {
			t.Fatal(err)
		}
		var starts []float64
		_, err = sim.Run(c, slices.Values([]sim.Arrival{{Workflow: w}}), policies.Native(heuristics.EFT), sim.Options{
			Estimator: estimator.NewAuto(),
			Finished:  func(t *sched.Task, _ float64) { starts = append(starts, t.StartedAt) },
		})
		if err != nil || !slices.Equal(starts, want) {
			t.Errorf("with %s, they start at %v (%v), want %v", keys, starts, err, want)
		}
	}
}
