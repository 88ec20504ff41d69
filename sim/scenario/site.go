package scenario

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

const (
	gigabitBps = cluster.DefaultBandwidthBps
	dayS       = 86_400
	cameras    = 4
)

// Site is a day at a small site: five boards that are always on, an x86 box that
// suspends, and two cloud VMs behind a slow uplink.
//
// The boards' watts are from Jeff Geerling's sbc-reviews, and their speeds are its
// Geekbench 6 single-core scores over 1,000. The other nodes' figures are ours.
func Site() *Scenario {
	c := &cluster.Cluster{UplinkBps: 50e6 / 8, Latency: cluster.DefaultLatency}
	for i, b := range []struct {
		name              string
		speed, idle, busy float64
	}{
		{"gateway", 0.904, 2.8, 9.7}, // a Raspberry Pi 5
		{"pi4", 0.289, 1.6, 5},
		{"pi5", 0.904, 2.8, 9.7},
		{"orangepi5", 0.805, 1, 10},
		{"rock5c", 0.761, 1.6, 9.5},
	} {
		n := cluster.Node{
			Name: b.name, Local: i == 0, Cores: 4, Speed: b.speed, MemoryBytes: 4e9, BandwidthBps: gigabitBps,
			IdleWatts: b.idle, BusyWatts: b.busy,
		}
		if i > 0 {
			n.Labels = map[string]string{"camera": strconv.Itoa(i)}
		}
		c.Nodes = append(c.Nodes, n)
	}
	c.Nodes = append(c.Nodes, cluster.Node{
		Name: "x86", Cores: 8, Speed: 1.6, MemoryBytes: 16e9, BandwidthBps: gigabitBps, IdleWatts: 10, BusyWatts: 65,
		Sleep: &cluster.Sleep{Watts: 1, AfterS: 60, WakeS: 5},
	})
	addNodes(c, 2, cluster.Node{
		Name: "vm", Tier: cluster.Cloud, Cores: 8, Speed: 1.1, MemoryBytes: 32e9, BandwidthBps: gigabitBps,
		IdleWatts: 12, BusyWatts: 60, Sleep: &cluster.Sleep{AfterS: 120, WakeS: 30},
	})
	const count = 4000
	return &Scenario{Name: "site", Cluster: c, Count: count, Rate: count / float64(dayS), draw: siteWorkflow, pace: sitePace, maxPace: 1.6 * 4 / burstMean}
}

// Arrivals come four times as fast for five minutes of every hour.
const burstMean = (5*4 + 55) / 60.0

func sitePace(atS float64) float64 {
	pace := (1 - 0.6*math.Cos(2*math.Pi*atS/dayS)) / burstMean
	if math.Mod(atS, 3600) >= 3300 {
		pace *= 4
	}
	return pace
}

func siteWorkflow(rng *rand.Rand, n int) *workflow.Workflow {
	switch kind := rng.Float64(); {
	case kind < 0.5:
		return cameraWorkflow(rng, n)
	case kind < 0.99:
		return sensorWorkflow(rng, n)
	}
	return batchWorkflow(rng, n)
}

// cameraWorkflow grabs frames on one camera, detects in two to four parts, and merges.
func cameraWorkflow(rng *rand.Rand, n int) *workflow.Workflow {
	parts := 2 + rng.IntN(3)
	b := newBuilder("camera", n, parts+2)
	b.w.DeadlineS, b.w.Priority = 60, 1
	grab := b.task(between(rng, 0.5, 1.5))
	b.w.Tasks[grab].Where = &workflow.Where{Labels: []workflow.Label{{Key: "camera", Value: strconv.Itoa(1 + rng.IntN(cameras))}}}
	merge := b.task(between(rng, 0.5, 2))
	for range parts {
		detect := b.task(between(rng, 8, 20))
		b.w.Tasks[detect].Cores, b.w.Tasks[detect].MemoryBytes = 2, 500e6
		b.edge(grab, detect, between(rng, 5e6, 20e6))
		b.edge(detect, merge, 2e3)
	}
	b.file(merge, 5e3)
	return b.done()
}

// sensorWorkflow is a short chain that starts from a small file.
func sensorWorkflow(rng *rand.Rand, n int) *workflow.Workflow {
	b := newBuilder("sensor", n, 3)
	b.w.DeadlineS = 120
	file := b.file(workflow.NoTask, between(rng, 0.1e6, 2e6))
	for range 3 {
		t := b.task(between(rng, 0.5, 5))
		b.read(t, file)
		file = b.file(t, between(rng, 10e3, 1e6))
	}
	return b.done()
}

// batchWorkflow splits a large file into 20 to 60 shards and merges their results.
func batchWorkflow(rng *rand.Rand, n int) *workflow.Workflow {
	shards := 20 + rng.IntN(41)
	b := newBuilder("batch", n, shards+2)
	b.w.DeadlineS = 1800
	split, merge := b.task(between(rng, 5, 15)), b.task(between(rng, 10, 30))
	b.read(split, b.file(workflow.NoTask, float64(shards)*20e6))
	for range shards {
		shard := b.task(between(rng, 30, 150))
		b.w.Tasks[shard].MemoryBytes = 800e6
		b.edge(split, shard, 20e6)
		b.edge(shard, merge, 1e6)
	}
	b.file(merge, 10e6)
	return b.done()
}
