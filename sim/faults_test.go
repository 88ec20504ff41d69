package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

// play has a workflow arrive at some times. It lists each attempt as "task start-end", and each end of a workflow.
func play(t *testing.T, nodes, text string, maxRunning int, arrivalsS ...float64) (string, *sim.Result) {
	t.Helper()
	c, err := formats.ParseCluster("cluster", []byte(nodes))
	if err != nil {
		t.Fatal(err)
	}
	workflows, err := formats.ParseWorkflows("w", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var arrivals []sim.Arrival
	for _, atS := range arrivalsS {
		arrivals = append(arrivals, sim.Arrival{Workflow: workflows[0], AtS: atS, DeadlineS: workflows[0].DeadlineS, MaxRunning: maxRunning})
	}
	var log []string
	r, err := sim.Run(c, slices.Values(arrivals), policies.Native(heuristics.EFT), sim.Options{
		Finished: func(t *sched.Task, now float64) {
			log = append(log, fmt.Sprintf("%s %g-%g", t.Spec.Name, t.StartedAt, now))
		},
		Ended: func(_ *sched.Workflow, now float64) { log = append(log, fmt.Sprintf("end %g", now)) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(log, "; "), r
}

func TestFailedAttemptsAreRetriedAsOnAGateway(t *testing.T) {
	for _, c := range []struct {
		name, task, want string
		completed        int
		joules           float64 // 1 W for the node, and 1 W for a busy core
	}{
		{"it succeeds at its last try", "actual_failures: 2, retries: 2", "a 0-10; a 11-21; a 23-33; b 33-34; end 34", 1, 34 + 31},
		{"it runs out of retries", "actual_failures: 2, retries: 1", "a 0-10; a 11-21; end 21", 0, 21 + 20},
		{"it has no retries", "actual_failures: 1", "a 0-10; end 10", 0, 10 + 10},
		{"it needs no retry", "retries: 3", "a 0-10; b 10-11; end 11", 1, 11 + 11},
		{"each attempt times out", "actual_runtime: 99, timeout: 20, retries: 1", "a 0-20; a 21-41; end 41", 0, 41 + 40},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, r := play(t, oneNode, "deadline: 999\ntasks: [{name: a, runtime: 10, "+c.task+"}, {name: b, runtime: 1, after: a}]", 0, 0)
			if got != c.want || r.Completed != c.completed || r.Hit != c.completed || r.EnergyJoules != c.joules {
				t.Errorf("got %s, %+v\nwant %s, %d completed, %g J", got, r, c.want, c.completed, c.joules)
			}
		})
	}
}

func TestARunThatOverlapsIsSkippedAndMissesItsDeadline(t *testing.T) {
	got, r := play(t, oneNode, "deadline: 99\ntasks: [{name: a, runtime: 15}]", 1, 0, 10, 20)
	if got != "a 0-15; end 15; a 20-35; end 35" || r.Skipped != 1 || r.Hit != 2 || r.WithDeadline != 3 {
		t.Errorf("got %s, %+v", got, r.Counts)
	}
}

func TestAtTheCostCapATaskWaitsForMidnightOrExpires(t *testing.T) {
	const paid = "daily_cost_cap: 1\nnodes: [{name: vm, cores: 1, idle_watts: 1, busy_watts: 2, price_per_hour: 2, sleep: {after: 1}}]"
	for expires, want := range map[string]string{"24h": "a 86400-90000; end 90000", "100s": "end 5100"} {
		got, _ := play(t, paid, "expires: "+expires+"\ntasks: [{name: a, runtime: 1h}]", 0, 0, 5000)
		want = "a 0-3600; end 3600; " + want
		if got != want {
			t.Errorf("with %s: got %s, want %s", expires, got, want)
		}
	}
}
