//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/sim/scenario"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

// alwaysOn is the paper's cluster without sleep, which SimGrid's energy model does not have.
func alwaysOn() *cluster.Cluster {
	c := scenario.Paper().Cluster
	for i := range c.Nodes {
		c.Nodes[i].Sleep = nil
	}
	return c
}

// plan is a run of Verge's, as the input of simgrid/play.cpp.
type plan struct {
	text   []byte
	nodes  [][]int // by workflow and task
	result *sim.Result
	endS   float64
}

func record(c *cluster.Cluster, arrivals []sim.Arrival, policy sched.Policy) *plan {
	p, orders, placed := &plan{}, [][]int{}, 0
	for _, a := range arrivals {
		p.nodes, orders = append(p.nodes, make([]int, len(a.Workflow.Tasks))), append(orders, make([]int, len(a.Workflow.Tasks)))
	}
	p.result = must.Get(sim.Run(c, slices.Values(arrivals), policy, sim.Options{
		Placed: func(t *sched.Task, _ *sched.Scheduler) {
			p.nodes[t.Workflow.ID][t.Index], orders[t.Workflow.ID][t.Index], placed = t.Node, placed, placed+1
		},
		Ended: func(_ *sched.Workflow, now float64) { p.endS = now },
	}))
	p.text = fmt.Appendln(nil, len(c.Nodes), c.Latency.EdgeEdgeS, c.Latency.EdgeCloudS, c.Latency.CloudCloudS)
	for _, n := range c.Nodes {
		p.text = fmt.Appendln(p.text, n.Cores, n.Speed, n.BandwidthBps, int(n.Tier), n.IdleWatts, n.BusyWatts)
	}
	for k, a := range arrivals {
		p.text = fmt.Appendln(p.text, a.AtS, len(a.Workflow.Tasks))
		for i, t := range a.Workflow.Tasks {
			p.text = fmt.Appendln(p.text, p.nodes[k][i], orders[k][i], t.Cores, t.ActualRuntimeS, len(t.Parents))
			for _, e := range t.Edges[:len(t.Parents)] {
				p.text = fmt.Appendln(p.text, e.From, e.Bytes)
			}
		}
	}
	return p
}

func (p *plan) inSimGrid(mode string) (tookS, endS, joules float64) {
	values := numbers(p.text, "simgrid", mode, "--log=root.threshold:error")
	return values[0], values[1], values[2]
}

// forkJoins arrive slowly enough for random placement to keep up.
func forkJoins(mostBytes float64) (arrivals []sim.Arrival) {
	rng, at := rand.New(rand.NewPCG(1, 1)), 0.0
	for range 100_000 {
		w := &workflow.Workflow{}
		for _, parents := range [][]int{nil, {0}, {0}, {0}, {1, 2, 3}} {
			runtimeS := 100 * rng.Float64()
			t := workflow.Task{Cores: 1, RuntimeS: runtimeS, ActualRuntimeS: runtimeS, Parents: parents}
			for _, p := range parents {
				t.Inputs, w.Files = append(t.Inputs, len(w.Files)), append(w.Files, workflow.File{Producer: p, Bytes: math.Round(mostBytes * rng.Float64())})
			}
			w.Tasks = append(w.Tasks, t)
		}
		must.Do(w.Link())
		arrivals, at = append(arrivals, sim.Arrival{Workflow: w, AtS: at}), at+rng.ExpFloat64()/0.1
	}
	return arrivals
}

// simulation gives each side one core, and times neither's reading of its input.
func simulation() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	race := func(work, mode string, p *plan, run func()) {
		tasks := float64(p.result.Tasks)
		rates(work, "SimGrid", "tasks", median(func() float64 {
			runtime.GC()
			began := time.Now()
			run()
			return tasks / time.Since(began).Seconds()
		}), median(func() float64 {
			tookS, _, _ := p.inSimGrid(mode)
			return tasks / tookS
		}))
	}
	c, arrivals := alwaysOn(), forkJoins(0)
	c.Latency = cluster.Latency{}
	random := record(c, arrivals, policies.Native(heuristics.Random))
	race("Simulating given placements", "plain", random, func() {
		r := must.Get(sim.Run(c, slices.Values(arrivals), nil, sim.Options{Given: func(t *sched.Task) int { return random.nodes[t.Workflow.ID][t.Index] }}))
		if r.EnergyJoules != random.result.EnergyJoules {
			panic("the given placements gave another schedule")
		}
	})
	c, arrivals = alwaysOn(), forkJoins(10e9)
	eft := must.Get((&policies.Source{Name: "eft"}).Load(policies.UserCacheDir()))
	defer eft.Close()
	race("Simulating with transfers and energy, Verge deciding through WASM eft", "full", record(c, arrivals, eft), func() {
		must.Get(sim.Run(c, slices.Values(arrivals), eft, sim.Options{}))
	})
}

// judge gives SimGrid the placements of two policies on each file, or else on the paper's workload.
func judge() {
	runs := map[string][]sim.Arrival{"paper": slices.Collect(scenario.Paper().Arrivals(1))}
	for _, path := range must.Get(filepath.Glob(*instances)) {
		runs[filepath.Base(path)] = []sim.Arrival{{Workflow: must.Get(formats.ReadWorkflows(path))[0]}}
	}
	var worstEnd, worstEnergy float64
	for name, arrivals := range runs {
		for i, firstS := 0, arrivals[0].AtS; i < len(arrivals); i++ {
			arrivals[i].AtS -= firstS
		}
		for _, policy := range []policies.Native{heuristics.EFT, heuristics.Random} {
			p := record(alwaysOn(), arrivals, policy)
			_, endS, joules := p.inSimGrid("queued")
			end, energy := math.Abs(p.endS/endS-1), math.Abs(p.result.EnergyJoules/joules-1)
			if worstEnd, worstEnergy = max(worstEnd, end), max(worstEnergy, energy); max(end, energy) > 1e-4 {
				fmt.Printf("  %s: %g s and %g J; in SimGrid %g s and %g J\n", name, p.endS, p.result.EnergyJoules, endS, joules)
			}
		}
	}
	fmt.Printf("SimGrid on %d workloads under two policies: makespans differ by at most %.1g%%, and energies by %.1g%%\n", len(runs), 100*worstEnd, 100*worstEnergy)
}
