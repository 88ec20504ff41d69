package scenario

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/sim"
)

func of(t *testing.T, texts ...string) *Scenario {
	t.Helper()
	c, err := formats.ParseCluster("cluster", []byte("nodes: [{name: n, cores: 4, speed: 0.5, idle_watts: 1, busy_watts: 2}]"))
	if err != nil {
		t.Fatal(err)
	}
	workflows, err := formats.ParseWorkflows("w", []byte(strings.Join(texts, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return Of("", c, workflows)
}

func prepared(t *testing.T, s *Scenario, seed uint64) []sim.Arrival {
	t.Helper()
	if err := s.Prepare(); err != nil {
		t.Fatal(err)
	}
	return slices.Collect(s.Arrivals(seed))
}

const (
	oneTask = "\ntasks: [{name: a, runtime: 10}]"
	hourly  = "name: hourly\nschedule: '0 * * * *'" + oneTask
)

func TestGivenWorkflowsArriveInOrderOfTime(t *testing.T) {
	s := of(t, "name: late\narrival: 4h"+oneTask, hourly, "name: early\narrival: 30m"+oneTask)
	s.DurationS = 3 * 3600
	var got []string
	for _, a := range prepared(t, s, 1) {
		got = append(got, fmt.Sprintf("%s %g h, at most %d", a.Workflow.Name, a.AtS/3600, a.MaxRunning))
	}
	want := []string{"hourly 0 h, at most 1", "early 0.5 h, at most 0", "hourly 1 h, at most 1", "hourly 2 h, at most 1", "late 4 h, at most 0"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnExcerptIsAStretchThatTheSeedPicks(t *testing.T) {
	s, starts := of(t, hourly), map[float64]bool{}
	s.MostTasks = 5
	for seed := range uint64(20) {
		a := prepared(t, s, seed)
		if len(a) != 5 || a[4].AtS-a[0].AtS != 4*3600 {
			t.Fatalf("seed %d gives %v", seed, a)
		}
		starts[a[0].AtS] = true
	}
	if len(starts) < 5 {
		t.Errorf("20 seeds start at only %v", starts)
	}
}

func TestPrepareRefusesWhatCannotBePlayed(t *testing.T) {
	for want, text := range map[string]string{"--duration": "schedule: '0 0 1 6 *'" + oneTask, `task "wide"`: "tasks: [{name: wide, cores: 5}]"} {
		if err := of(t, text).Prepare(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDrawnArrivalsKeepTheRateOfTheDefaultLoad(t *testing.T) {
	const want = DefaultLoad * 2 / 10 // two reference cores, and ten core-seconds a workflow
	halfTheTime := func(atS float64) float64 { return 2 * math.Mod(math.Floor(atS/100), 2) }
	for _, pace := range []func(float64) float64{nil, halfTheTime} {
		s := of(t, oneTask)
		s.Count, s.pace, s.maxPace = 5000, pace, 2
		a := prepared(t, s, 1)
		got := 5000 / a[4999].AtS
		if math.Abs(got/want-1) > 0.05 {
			t.Errorf("%g arrive a second, not %g", got, want)
		}
		if pace != nil && slices.ContainsFunc(a[1:], func(a sim.Arrival) bool { return pace(a.AtS) == 0 }) {
			t.Error("a workflow arrives while the pace is 0")
		}
	}
}

func TestDeadlines(t *testing.T) {
	for deadline, want := range map[Deadline][2]float64{{}: {7, 0}, {FixedS: 3}: {3, 3}, {Auto: true}: {7, 20}} {
		s := of(t, "deadline: 7s"+oneTask, "arrival: 1h"+oneTask)
		s.Deadline = deadline
		a := prepared(t, s, 1)
		got := [2]float64{a[0].DeadlineS, a[1].DeadlineS}
		if got != want {
			t.Errorf("%+v gives %v, not %v", deadline, got, want)
		}
	}
}

func TestASeedGivesTheSameWorkflowsAtAnyRate(t *testing.T) {
	for _, name := range Names() {
		draw := func(seed uint64, rate float64) (tasks [][]workflow.Task) {
			s, err := Named(name, 1)
			if err != nil {
				t.Fatal(err)
			}
			s.Count, s.Rate = 10, rate
			for a := range s.Arrivals(seed) {
				tasks = append(tasks, a.Workflow.Tasks)
			}
			return tasks
		}
		if !reflect.DeepEqual(draw(1, 1), draw(1, 5)) || reflect.DeepEqual(draw(1, 1), draw(2, 1)) {
			t.Errorf("the workflows of %s do not follow from the seed alone", name)
		}
	}
	if _, err := Named("moon", 1); err == nil || !strings.Contains(err.Error(), "paper, site") {
		t.Errorf("an unknown name gives %v", err)
	}
}

func TestGeneratedWorkflowsFitValidClusters(t *testing.T) {
	for seed := range uint64(40) {
		s := Generated(seed, 12)
		if err := s.Cluster.Validate(); err != nil || len(s.Cluster.Nodes) > 12 {
			t.Fatalf("seed %d has %d nodes: %v", seed, len(s.Cluster.Nodes), err)
		}
		s.Count, s.Rate = 5, 1
		for a := range s.Arrivals(seed) {
			if _, err := workflow.NewRanker(s.Cluster).Rank(a.Workflow); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
	}
}
