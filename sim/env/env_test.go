package env

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/sim/scenario"
)

// The two nodes draw 2 W between them. On fast a task takes 10 s and adds 100 J; on slow, 20 s and 20 J.
const (
	nodes = `nodes:
  - {name: fast, cores: 1, idle_watts: 1, busy_watts: 11}
  - {name: slow, cores: 1, speed: 0.5, idle_watts: 1, busy_watts: 2}`
	chain = "deadline: 25s\ntasks: [{name: a, runtime: 10}, {name: b, runtime: 10, after: a}]"
)

type reply struct {
	answer
	Error string `json:"error"`
}

func serve(t *testing.T, noise float64, requests ...string) (header string, replies []reply) {
	t.Helper()
	c, err := formats.ParseCluster("cluster", []byte(nodes))
	if err != nil {
		t.Fatal(err)
	}
	workflows, err := formats.ParseWorkflows("w", []byte(chain))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := Serve(scenario.Of("", c, workflows), noise, strings.NewReader(strings.Join(requests, "\n")), &out); err != nil {
		t.Fatal(err)
	}
	lines := slices.Collect(strings.Lines(out.String()))
	if len(lines) != 1+len(requests) {
		t.Fatalf("%d requests got:\n%s", len(requests), out.String())
	}
	replies = make([]reply, len(requests))
	for i := range replies {
		if err := json.Unmarshal([]byte(lines[i+1]), &replies[i]); err != nil {
			t.Fatal(err)
		}
	}
	return lines[0], replies
}

const reset, fast, slow = `{"reset": 1}`, `{"step": 0}`, `{"step": 1}`

// eft spends 120 J a task, so that is worth -1. A miss costs as much as the workflow's two tasks.
func TestRewardsWorkedOutByHand(t *testing.T) {
	header, got := serve(t, 0, reset, fast, fast, reset, slow, slow)
	if !strings.Contains(header, `"nodes":["fast","slow"]`) {
		t.Errorf("its first line is %s", header)
	}
	for i, want := range []answer{
		{}, {EnergyJ: 120, Reward: -1}, {EnergyJ: 120, Reward: -1, Met: 1, Done: true},
		{}, {EnergyJ: 60, Reward: -0.5}, {EnergyJ: 60, Reward: -2.5, Missed: 1, Done: true},
	} {
		a := got[i]
		if math.Abs(a.EnergyJ-want.EnergyJ)+math.Abs(a.Reward-want.Reward) > 1e-9 || a.Met != want.Met || a.Missed != want.Missed || a.Done != want.Done {
			t.Errorf("answer %d is %+v, not %+v", i, a, want)
		}
		if !a.Done && (len(a.Task) != observation.TaskColumns || len(a.Nodes) != 2 || len(a.Nodes[1]) != observation.NodeColumns) {
			t.Errorf("answer %d has the observation %v, %v", i, a.Task, a.Nodes)
		}
	}
}

func TestABadRequestIsRefusedAndTheEpisodeGoesOn(t *testing.T) {
	_, got := serve(t, 0, fast, reset, `{"step": 2}`, `{"step": -1}`, `{"step": 0.5}`, `{"reset": 1, "step": 0}`, `{}`, `step`, fast, fast, fast)
	for i, want := range []string{"send a reset", "", "not eligible", "not eligible", "whole", "whole", "whole", "whole", "", "", "send a reset"} {
		if !strings.Contains(got[i].Error, want) || want == "" && got[i].Error != "" {
			t.Errorf("request %d got %q, not %q", i, got[i].Error, want)
		}
	}
	if got[9].Met != 1 {
		t.Errorf("the episode ended with %+v", got[9])
	}
}

func TestTheSeedAloneSetsAnEpisodeEvenAfterOneThatWasLeft(t *testing.T) {
	_, got := serve(t, 0.5, reset, fast, `{"reset": 2}`, fast, reset, fast)
	if got[5].EnergyJ != got[1].EnergyJ || got[3].EnergyJ == got[1].EnergyJ || got[4].Reward != 0 {
		t.Errorf("got %+v", got)
	}
}
