package scenario

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

// Varied draws a scenario for training a policy that is to serve anywhere. It is
// wider than Generated in its workloads, and keeps to clusters that simulate quickly.
func Varied(seed uint64) *Scenario {
	const maxNodes = 150
	rng := rand.New(rand.NewPCG(seed, 5))
	var s *Scenario
	switch share := rng.Float64(); {
	case share < 0.40:
		s = Generated(seed, maxNodes)
	case share < 0.44:
		s = Paper()
		s.Cluster, s.Count = generateCluster(rng, int(logBetween(rng, 3, 60))), 400
		s.Rate = s.RateFor(logBetween(rng, 0.02, 0.3))
	case share < 0.47:
		s = Generated(seed, maxNodes)
		s.Deadline = Deadline{}
	case share < 0.72:
		s = Paper()
		s.Rate = logBetween(rng, 0.015, 1.3)
		s.Count = int(300 + 600*s.Rate)
	case share < 0.77:
		s = campaign(rng, Paper().Cluster)
	case share < 0.80:
		s = campaign(rng, generateCluster(rng, int(logBetween(rng, 3, 60))))
	default:
		s = twoClasses(rng)
	}
	s.Name = "varied-" + strconv.FormatUint(seed, 10)
	return s
}

// campaign repeats one workflow, often a large one whose layers differ widely in length.
func campaign(rng *rand.Rand, c *cluster.Cluster) *Scenario {
	f := generateFamily(rng, c)
	f.spread, f.maxCores = between(rng, 0.5, 2), 1
	f.bytes *= logBetween(rng, 0.01, 1)
	widest := logBetween(rng, 1, 100)
	var widths []int
	for range 2 + rng.IntN(6) {
		widths = append(widths, int(math.Ceil(widest*[...]float64{0.001, 0.1, 0.5, 1, 1}[rng.IntN(5)])))
	}
	b := newBuilder("campaign", 1, 0)
	f.layers(rng, b, widths, func() float64 { return f.bytes * between(rng, 0.02, 1.98) })
	s := Of("", c, []*workflow.Workflow{b.done()})
	s.Deadline.Auto, s.Count, s.Rate = true, max(20, 600/len(b.w.Tasks)), s.RateFor(logBetween(rng, 0.05, 0.5))
	return s
}

// twoClasses mixes small urgent workflows, which start on a given edge node, with a
// few large ones that have time to spare, on a small cluster.
func twoClasses(rng *rand.Rand) *Scenario {
	c := generateCluster(rng, 3+rng.IntN(12))
	if rng.Float64() < 0.7 {
		c = generateSite(rng)
	}
	var sources []*workflow.Where
	for _, n := range c.Nodes {
		if n.Tier == cluster.Edge && len(sources) < 6 && (n.Sleep == nil || len(sources) == 0) {
			sources = append(sources, &workflow.Where{Node: n.Name})
		}
	}
	urgent, bulk := generateFamily(rng, c), generateFamily(rng, c)
	urgent.width, urgent.runtimeS, urgent.bytes = 3, logBetween(rng, 2, 30), logBetween(rng, 1e5, 3e7)
	bulk.shapes, bulk.width, bulk.runtimeS = []shape{forkJoin}, 10+rng.IntN(70), urgent.runtimeS*logBetween(rng, 3, 20)
	bulk.bytes = urgent.bytes
	bulkShare, urgentSlack, bulkSlack := logBetween(rng, 0.005, 0.05), logBetween(rng, 1.8, 6), logBetween(rng, 3, 15)

	s := &Scenario{Cluster: c, Count: 600}
	s.draw = func(rng *rand.Rand, n int) *workflow.Workflow {
		if rng.Float64() < bulkShare {
			w := bulk.draw(rng, n)
			w.DeadlineS = bulkSlack * (w.Tasks[0].RuntimeS + w.Tasks[0].PathAfterS)
			return w
		}
		w := urgent.draw(rng, n)
		w.Priority, w.DeadlineS = 1, urgentSlack*(w.Tasks[0].RuntimeS+w.Tasks[0].PathAfterS+urgent.runtimeS)
		w.Tasks[0].Where = sources[rng.IntN(len(sources))]
		return w
	}
	s.Rate = s.RateFor(logBetween(rng, 0.015, 0.2))
	return s
}

// generateSite draws always-on boards, with a box or two and VMs that sleep.
func generateSite(rng *rand.Rand) *cluster.Cluster {
	c := &cluster.Cluster{UplinkBps: logBetween(rng, 10e6, 300e6) / 8, Latency: cluster.DefaultLatency}
	for _, k := range slices.Concat(slices.Repeat([]kind{board}, 2+rng.IntN(7)), []kind{box, box}[rng.IntN(2):], []kind{vm, vm, vm}[rng.IntN(4):]) {
		n := generateNode(rng, k, false)
		if n.Name, n.Local = n.Name+strconv.Itoa(len(c.Nodes)), len(c.Nodes) == 0; k == board {
			n.Sleep = nil
		}
		c.Nodes = append(c.Nodes, n)
	}
	return c
}
