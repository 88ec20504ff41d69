package scenario

import (
	"math/rand/v2"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

const referenceMIPS = 10_000

// Paper is the experiment of the scheduling paper, on the servers of its Table 2.
// The paper gives neither the mix of servers nor the arrival rate; those are ours.
func Paper() *Scenario {
	c := &cluster.Cluster{Network: cluster.Ideal, Latency: cluster.DefaultLatency}
	for _, s := range []struct {
		name                       string
		count                      int
		tier                       cluster.Tier
		cores                      int
		mips, gb, gbps, idle, busy float64
	}{
		{"r740", 4, cluster.Cloud, 56, 604_800, 64, 1.5, 50, 432},
		{"dx360", 4, cluster.Cloud, 16, 187_712, 48, 1, 116, 475},
		{"tx1320", 6, cluster.Edge, 4, 56_000, 8, 1, 9, 51},
		{"dl385", 5, cluster.Edge, 8, 55_200, 16, 1, 178, 299},
		{"ml110", 5, cluster.Edge, 2, 14_880, 16, 0.1, 86, 117},
	} {
		addNodes(c, s.count, cluster.Node{
			Name: s.name, Tier: s.tier, Cores: s.cores, Speed: s.mips / float64(s.cores) / referenceMIPS,
			MemoryBytes: s.gb * 1e9, BandwidthBps: s.gbps * 1e9, IdleWatts: s.idle, BusyWatts: s.busy, Sleep: &cluster.Sleep{},
		})
	}
	s := &Scenario{Name: "paper", Cluster: c, Count: 1000, Rate: 0.3, Deadline: Deadline{Auto: true}}
	s.draw = paperWorkload(1)
	return s
}

// PaperScaled is Paper with every task's length multiplied by a factor.
func PaperScaled(factor float64) *Scenario {
	s := Paper()
	s.draw = paperWorkload(factor)
	return s
}

func paperWorkload(factor float64) func(*rand.Rand, int) *workflow.Workflow {
	return func(rng *rand.Rand, n int) *workflow.Workflow {
		tasks := 3 + rng.IntN(6)
		b := newBuilder("paper", n, tasks)
		b.tree(rng, tasks,
			func() float64 { return factor * between(rng, 500, 1_000_000) / referenceMIPS },
			func() float64 { return between(rng, 0.1e9, 10e9) })
		return b.done()
	}
}

// tree adds up to 64 tasks: a source, middle tasks that are each the child of a
// random earlier one, and a last task that joins all loose ends.
func (b builder) tree(rng *rand.Rand, tasks int, runtimeS, bytes func() float64) {
	var hasChild uint64
	b.task(runtimeS())
	for i := 1; i < tasks-1; i++ {
		parent := rng.IntN(i)
		hasChild |= 1 << parent
		b.edge(parent, b.task(runtimeS()), bytes())
	}
	last := b.task(runtimeS())
	for i := range last {
		if hasChild&(1<<i) == 0 {
			b.edge(i, last, bytes())
		}
	}
}
