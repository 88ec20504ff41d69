package scenario

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

// MaxGeneratedNodes is the size of the largest cluster of the scenario named generated.
const MaxGeneratedNodes = 1000

// Generated draws a whole scenario from a seed: a cluster of 3 to maxNodes nodes,
// either network model, a family of workflows, and a load of 3% to 50%.
func Generated(seed uint64, maxNodes int) *Scenario {
	rng := rand.New(rand.NewPCG(seed, 4))
	c := generateCluster(rng, int(logBetween(rng, 3, float64(maxNodes)+1)))
	f := generateFamily(rng, c)
	s := &Scenario{Name: "generated-" + strconv.FormatUint(seed, 10), Cluster: c, Deadline: Deadline{Auto: true}, draw: f.draw}

	_, tasks := s.Means()
	s.Rate = s.RateFor(logBetween(rng, 0.03, 0.5))
	if c.Network == cluster.Shared {
		// Every workflow's first input leaves the local node, which must keep up.
		s.Rate = min(s.Rate, 0.5*c.Nodes[0].BandwidthBps/(2*f.bytes))
	}
	// Enough workflows to last some twenty task lengths.
	s.Count = int(min(max(20*f.runtimeS*s.Rate, 60, 1500/tasks), 20_000/tasks))
	return s
}

// generateCluster mixes two to five kinds of node.
func generateCluster(rng *rand.Rand, nodes int) *cluster.Cluster {
	c := &cluster.Cluster{Network: cluster.Network(rng.IntN(2)), Latency: cluster.DefaultLatency}
	instant := rng.IntN(2) == 0 // nodes sleep and wake at once, as in the scheduling paper
	kinds := min(2+rng.IntN(4), nodes)
	counts := make([]int, kinds)
	shares := make([]float64, kinds)
	total := 0.0
	for k := range shares {
		shares[k] = between(rng, 1, 4)
		total += shares[k]
	}
	left := nodes - kinds
	for k := range counts {
		extra := int(math.Round(float64(left) * shares[k] / total))
		counts[k], left, total = 1+extra, left-extra, total-shares[k]
	}
	for k, count := range counts {
		n := generateNode(rng, anyKind, instant)
		n.Name += string(rune('a' + k))
		if k == 0 {
			n.Tier = cluster.Edge
		}
		addNodes(c, count, n)
	}
	if c.Network == cluster.Shared {
		c.Nodes[0].Local, c.Nodes[0].Sleep = true, nil
		c.UplinkBps = logBetween(rng, 50e6, 10e9) / 8
	}
	return c
}

type kind uint8

const (
	board kind = iota
	box
	oldServer
	server
	vm
	anyKind
)

func generateNode(rng *rand.Rand, k kind, instant bool) cluster.Node {
	var n cluster.Node
	var coreWatts float64
	sleeps, wakeS := true, between(rng, 1, 10)
	if k == anyKind {
		k = kind(rng.IntN(int(anyKind)))
	}
	switch k {
	case board:
		n = cluster.Node{Name: "board-", Cores: 4, Speed: between(rng, 0.28, 0.95), IdleWatts: between(rng, 1, 3), BandwidthBps: gigabitBps}
		coreWatts, sleeps = between(rng, 0.8, 2.3), rng.Float64() < 0.3
	case box:
		n = cluster.Node{Name: "box-", Cores: 4 << rng.IntN(3), Speed: between(rng, 0.7, 1.6), IdleWatts: logBetween(rng, 6, 40)}
		coreWatts, sleeps = between(rng, 4, 12), rng.Float64() < 0.85
	case oldServer:
		n = cluster.Node{Name: "old-", Tier: cluster.Tier(rng.IntN(2)), Cores: 2 << rng.IntN(4), Speed: between(rng, 0.6, 1.2), IdleWatts: between(rng, 80, 180)}
		coreWatts = between(rng, 12, 24)
	case server:
		n = cluster.Node{Name: "server-", Tier: cluster.Cloud, Cores: 16 + 8*rng.IntN(7), Speed: between(rng, 0.9, 1.3), IdleWatts: between(rng, 40, 120)}
		coreWatts, wakeS = between(rng, 4, 10), between(rng, 5, 40)
	default:
		n = cluster.Node{Name: "vm-", Tier: cluster.Cloud, Cores: 2 << rng.IntN(4), Speed: between(rng, 0.8, 1.4)}
		n.IdleWatts, coreWatts, wakeS = float64(n.Cores)*between(rng, 1, 3), between(rng, 4, 9), between(rng, 10, 60)
	}
	n.BusyWatts, n.MemoryBytes = n.IdleWatts+coreWatts*float64(n.Cores), float64(n.Cores)*between(rng, 1e9, 4e9)
	if n.BandwidthBps == 0 {
		n.BandwidthBps = gigabitBps * logBetween(rng, 1, 12)
	}
	if sleeps && instant {
		n.Sleep = &cluster.Sleep{}
	} else if sleeps {
		n.Sleep = &cluster.Sleep{Watts: n.IdleWatts * between(rng, 0, 0.05), AfterS: logBetween(rng, 5, 120), WakeS: wakeS}
	}
	return n
}

// family is a distribution of workflows.
type family struct {
	shapes   []shape
	width    int     // of the widest layer
	runtimeS float64 // the mean of a task
	spread   float64 // of the logarithm of run times between layers
	bytes    float64 // the mean of an edge
	maxCores int
}

type shape uint8

const (
	tree shape = iota
	chain
	forkJoin
	layered
	shapeCount
)

func generateFamily(rng *rand.Rand, c *cluster.Cluster) *family {
	f := &family{
		width: int(logBetween(rng, 3, 48)), runtimeS: logBetween(rng, 5, 300), spread: between(rng, 0.1, 1.2),
		maxCores: max(1, rng.IntN(4)-1),
	}
	for range 1 + rng.IntN(3) {
		f.shapes = append(f.shapes, shape(rng.IntN(int(shapeCount))))
	}
	// An edge takes from 0.3% to 30% of a task's time on a typical link.
	bps := c.MeanBandwidthBps()
	if c.UplinkBps > 0 {
		bps = math.Sqrt(bps * min(bps, c.UplinkBps))
	}
	f.bytes = logBetween(rng, 0.003, 0.3) * f.runtimeS * bps / math.Sqrt(float64(f.width))
	return f
}

func (f *family) draw(rng *rand.Rand, n int) *workflow.Workflow {
	b := newBuilder("generated", n, 8)
	bytes := func() float64 { return f.bytes * between(rng, 0.02, 1.98) }
	var widths []int
	switch f.shapes[rng.IntN(len(f.shapes))] {
	case tree:
		b.tree(rng, 3+rng.IntN(2*f.width/3+4), func() float64 { return f.runtimeS * between(rng, 0.01, 1.99) }, bytes)
	case chain:
		widths = []int{1, 1, 1, 1, 1, 1}[:1+rng.IntN(6)]
	case forkJoin:
		widths = []int{1, 2 + rng.IntN(f.width), 1}
	default:
		for range 2 + rng.IntN(4) {
			widths = append(widths, int(logBetween(rng, 1, float64(f.width)+1)))
		}
	}
	f.layers(rng, b, widths, bytes)
	b.read(0, b.file(workflow.NoTask, bytes()))
	b.file(len(b.w.Tasks)-1, bytes()/4)
	return b.done()
}

// layers adds layers of like tasks. Each task of the wider of two layers is tied
// to one of the narrower.
func (f *family) layers(rng *rand.Rand, b builder, widths []int, bytes func() float64) {
	for k, width := range widths {
		first, cores := len(b.w.Tasks), 1+rng.IntN(f.maxCores)
		meanS := f.runtimeS * math.Exp(f.spread*rng.NormFloat64()-f.spread*f.spread/2)
		for range width {
			b.w.Tasks[b.task(meanS*between(rng, 0.5, 1.5))].Cores = cores
		}
		if k > 0 {
			above := widths[k-1]
			for i := range max(width, above) {
				b.edge(first-above+i%above, first+i%width, bytes())
			}
		}
	}
}
