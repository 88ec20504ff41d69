package sched_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
)

// learned is an estimator that says the same of every task, and knows no run times.
type learned struct{ needs sched.Needs }

func (l *learned) Needs(*sched.Task) sched.Needs                       { return l.needs }
func (*learned) RunTimes(*sched.Task, []*cluster.Node, []float64) bool { return false }

func (r *rig) learn(needs sched.Needs) { r.UseEstimator(&learned{needs}) }

func (r *rig) fanOut(count int) *sched.Workflow {
	w := r.submit(0, 0, workflow.Workflow{Tasks: make([]workflow.Task, count)})
	r.step(0)
	return w
}

func (r *rig) finish(now float64, t *sched.Task) {
	r.Step(now, sched.Finished{Task: t.ID()})
	r.step(now)
}

func (r *rig) wantRunning(node, want int) {
	r.Helper()
	got := r.Status(0, node).Running
	if got != want {
		r.Errorf("node %d runs %d tasks, want %d", node, got, want)
	}
}

func board(memoryBytes float64) cluster.Node {
	return cluster.Node{Cores: 4, MemoryBytes: memoryBytes, IdleWatts: 1, BusyWatts: 5}
}

func TestWhatAFileStatesWinsOverWhatIsLearned(t *testing.T) {
	for name, c := range map[string]struct {
		task workflow.Task
		want sched.Reservation
	}{
		"nothing":      {workflow.Task{}, sched.Reservation{Cores: 3, MemoryBytes: 600}},
		"one core":     {workflow.Task{StatesOneCore: true}, sched.Reservation{Cores: 1, MemoryBytes: 600}},
		"no memory":    {workflow.Task{StatesNoMemory: true}, sched.Reservation{Cores: 3}},
		"less of both": {workflow.Task{Cores: 2, MemoryBytes: 10}, sched.Reservation{Cores: 2, MemoryBytes: 10}},
	} {
		r := newRig(t, board(1000))
		r.learn(sched.Needs{Cores: 3, PeakBytes: 500, MemoryBytes: 600})
		w := r.submit(0, 0, workflow.Workflow{Tasks: []workflow.Task{c.task}})
		r.step(0)
		seen := sched.Reservation{Cores: int(r.seen.Task().Cores), MemoryBytes: float64(r.seen.Task().MemoryBytes)}
		if w.Tasks[0].Holds != c.want || seen != c.want {
			t.Errorf("stating %s, it holds %v and the policy sees %v; want %v", name, w.Tasks[0].Holds, seen, c.want)
		}
	}
}

func TestTwoLargeTasksDoNotShareASmallBoard(t *testing.T) {
	r := newRig(t, board(1000))
	r.learn(sched.Needs{PeakBytes: 550, MemoryBytes: 600})
	r.one(0, 10, 0)
	second := r.one(0, 10, 0)
	r.want("the wait that the policy sees", r.seen.Node(0).WaitS, 10)
	r.wantRunning(0, 1)
	r.finish(10, r.Task(sched.TaskID{Workflow: 1}))
	if second.State != sched.Running {
		t.Errorf("the second is in state %d once the first has finished", second.State)
	}
}

func TestLearnedMemoryChoosesAmongTheNodesThatCanBeHad(t *testing.T) {
	for name, c := range map[string]struct {
		needs   sched.Needs
		offline bool
		node    int
		holds   float64
	}{
		"too much for the small one":       {sched.Needs{PeakBytes: 1500, MemoryBytes: 1800}, false, 1, 1800},
		"only its margin is too much":      {sched.Needs{PeakBytes: 900, MemoryBytes: 1200}, false, 0, 1000},
		"too much for either":              {sched.Needs{PeakBytes: 9000, MemoryBytes: 9900}, false, 1, 4000},
		"the one that would do is offline": {sched.Needs{PeakBytes: 1500, MemoryBytes: 1800}, true, 0, 1000},
	} {
		r := newRig(t, board(1000), board(4000))
		r.Step(0, sched.SetAvailable{Node: 1, Available: !c.offline})
		r.learn(c.needs)
		task := r.one(0, 10, 0)
		if task.State != sched.Running || task.Node != c.node || task.Holds.MemoryBytes != c.holds {
			t.Errorf("%s: it is in state %d on node %d, and holds %v", name, task.State, task.Node, task.Holds)
		}
	}
}

func TestLearnedCoresOverdrawANodeRatherThanWait(t *testing.T) {
	r := newRig(t, board(0), cluster.Node{Cores: 8})
	r.one(0, 1e6, 0)
	r.learn(sched.Needs{Cores: 8})
	wide, next := r.one(0, 10, 0), r.one(0, 10, 0)
	if wide.State != sched.Running || wide.Node != 0 || wide.Holds.Cores != 4 || next.State != sched.Queued {
		t.Errorf("one is in state %d on node %d with %v, and the next in state %d", wide.State, wide.Node, wide.Holds, next.State)
	}
	status := r.Status(10, 0)
	if status.RunningCores != 4 || status.EnergyJoules != 50 {
		t.Errorf("the board has %d cores busy and has drawn %g J, want 4 and 50", status.RunningCores, status.EnergyJoules)
	}
}

func TestAnOverdraftLeavesTheReservedCoresFree(t *testing.T) {
	r := newRig(t, cluster.Node{Cores: 4, ReservedCores: 1})
	r.fanOut(2)
	r.learn(sched.Needs{Cores: 8})
	r.one(0, 10, 0)
	r.learn(sched.Needs{})
	r.one(0, 10, 1)
	r.one(0, 10, 1)
	r.wantRunning(0, 4)
}

func TestAFanOutLearnsFromItsFirstItems(t *testing.T) {
	r := newRig(t, board(1000))
	w := r.fanOut(12)
	r.wantRunning(0, 4)
	r.learn(sched.Needs{PeakBytes: 450, MemoryBytes: 500})
	for i := range 4 {
		r.finish(1, &w.Tasks[i])
	}
	r.wantRunning(0, 2)
}

func TestWaitingTasksLeaveANodeThatTurnsOutTooSmall(t *testing.T) {
	r := newRig(t, board(1000), board(4000))
	w := r.fanOut(7)
	r.learn(sched.Needs{PeakBytes: 1900, MemoryBytes: 2000})
	r.finish(1, &w.Tasks[0])
	r.wantRunning(0, 3)
	r.wantRunning(1, 2)
	if w.Tasks[6].Node != 1 {
		t.Errorf("the last task waits on node %d", w.Tasks[6].Node)
	}
}

func TestARetryKeepsTheMemoryThatItWasPlacedWith(t *testing.T) {
	r := newRig(t, cluster.Node{Cores: 1, MemoryBytes: 1000})
	w := r.fanOut(2)
	r.learn(sched.Needs{PeakBytes: 900, MemoryBytes: 900})
	r.Step(1, sched.Fail{Task: w.Tasks[0].ID(), Again: true})
	r.Step(1, sched.Retry{Task: w.Tasks[0].ID()})
	r.step(1)
	r.learn(sched.Needs{PeakBytes: 10, MemoryBytes: 10})
	r.finish(2, &w.Tasks[1])
	if w.Tasks[0].State != sched.Running || w.Tasks[0].Holds.MemoryBytes != 900 {
		t.Errorf("it is in state %d, and holds %v", w.Tasks[0].State, w.Tasks[0].Holds)
	}
}

func TestAMachinesOwnMemoryRefusesNoTask(t *testing.T) {
	r := newRig(t, cluster.Node{Cores: 4, MemoryBytes: 1000, MemoryAssumed: true})
	r.submit(0, 0, workflow.Workflow{Tasks: []workflow.Task{{MemoryBytes: 5000}, {MemoryBytes: 5000}}})
	r.step(0)
	r.wantRunning(0, 1)
}

func TestAllTasksFinishAndGiveAllBackWhateverIsLearned(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 3))
		r := newRig(t, board(1000), cluster.Node{Cores: 8, ReservedCores: 2, MemoryBytes: 3000}, cluster.Node{Cores: 1, MemoryBytes: 100})
		w := r.submit(0, 0, workflow.Workflow{MaxParallel: rng.IntN(12), Tasks: make([]workflow.Task, 30)})
		for now := 0.0; !w.HasEnded(); now++ {
			peakBytes := 4000 * rng.Float64() * rng.Float64()
			r.learn(sched.Needs{Cores: rng.IntN(10), PeakBytes: peakBytes, MemoryBytes: 1.3 * peakBytes})
			r.choice = rng.IntN(3)
			r.step(now)
			running := slices.IndexFunc(w.Tasks, func(t sched.Task) bool { return t.State == sched.Running })
			if running < 0 {
				t.Fatalf("seed %d: nothing runs at %g", seed, now)
			}
			r.Step(now, sched.Finished{Task: w.Tasks[running].ID()})
		}
		r.one(100, 1, 0)
		for i := range 3 {
			n := r.seen.Node(i)
			if n.ClaimedCores != 0 || n.Utilisation != 0 || n.MemoryUsed != 0 {
				t.Fatalf("seed %d: node %d is left with %+v", seed, i, n)
			}
		}
	}
}
