// Package bench holds the benchmarks that `make bench` runs. The folders below it are
// programs that measure whole commands.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/sim/scenario"
	"github.com/verge-runtime/verge/wasm/heuristics"
	"github.com/verge-runtime/verge/wasm/modules"
)

// paperOn is the paper scenario with its nodes repeated, and its rate raised to match.
func paperOn(nodes int) *scenario.Scenario {
	s := scenario.Paper()
	kinds := s.Cluster.Nodes
	s.Cluster.Nodes, s.Rate, s.Deadline = make([]cluster.Node, nodes), s.Rate*float64(nodes)/24, scenario.Deadline{FixedS: 300}
	for i := range nodes {
		s.Cluster.Nodes[i] = kinds[i*len(kinds)/nodes]
		s.Cluster.Nodes[i].Name = strconv.Itoa(i)
	}
	return s
}

func eachPolicy(b *testing.B, run func(b *testing.B, s *scenario.Scenario, p sched.Policy)) {
	for _, source := range []*policies.Source{{Name: "eft"}, {Name: "thrift"}, {Name: "user-eft", Module: must.Get(modules.Read("eft"))}, {Name: policies.Default}} {
		p := must.Get(source.Load(policies.UserCacheDir()))
		for _, nodes := range []int{24, 1000} {
			b.Run(fmt.Sprintf("%s/%d", source.Name, nodes), func(b *testing.B) { run(b, paperOn(nodes), p) })
		}
		p.Close()
	}
}

// repeater asks its policy, but then turns the answer down, so that the scheduler
// observes the same task again at its next step.
type repeater struct {
	sched.Policy
	on bool
}

var errAgain = errors.New("again")

func (r *repeater) Place(o *observation.Observation) (int, error) {
	if !r.on {
		return heuristics.EFT(o), nil
	}
	_, err := r.Policy.Place(o)
	return 0, cmp.Or(err, errAgain)
}

// BenchmarkDecision times the observation and the policy, for a task with a parent on
// another node, while the cluster is as full as the paper scenario keeps it.
func BenchmarkDecision(b *testing.B) {
	eachPolicy(b, func(b *testing.B, s *scenario.Scenario, p sched.Policy) {
		r := &repeater{Policy: p}
		scheduler := sched.New(s.Cluster, r, 1)
		s.Count = 70 * len(s.Cluster.Nodes) / 24
		for a := range s.Arrivals(1) {
			must.Get(scheduler.Submit(0, a.Workflow, 0, a.DeadlineS))
		}
		started := must.Get(scheduler.Step(0)).Started
		scheduler.Finished(0, started[rand.New(rand.NewPCG(1, 1)).IntN(len(started))])
		r.on = true
		for b.Loop() {
			if _, err := scheduler.Step(0); !errors.Is(err, errAgain) {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkSimulation times whole runs on arrivals made beforehand.
func BenchmarkSimulation(b *testing.B) {
	eachPolicy(b, func(b *testing.B, s *scenario.Scenario, p sched.Policy) {
		arrivals, tasks := slices.Collect(s.Arrivals(1)), 0
		for b.Loop() {
			tasks += must.Get(sim.Run(s.Cluster, slices.Values(arrivals), p, sim.Options{})).Tasks
		}
		b.ReportMetric(float64(tasks)/b.Elapsed().Seconds(), "tasks/s")
	})
}

// BenchmarkFault times a decision whose guest misbehaves, with its fallback and the
// new instance that the fault before it made necessary.
func BenchmarkFault(b *testing.B) {
	for _, entry := range must.Get(os.ReadDir("../policies/testdata/faults")) {
		if name, ok := strings.CutSuffix(entry.Name(), ".wasm"); ok {
			p, o := must.Get(must.Get(policies.Read("../policies/testdata/faults/"+entry.Name())).Load("")), observation.New(24)
			o.Task().Priority, o.Node(0).Eligible = 7, 1
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					if _, fault := policies.Decide(p, o); fault == nil {
						b.Fatal("it did not fail")
					}
				}
			})
			p.Close()
		}
	}
}

// BenchmarkFanOut reads and simulates one fork-join at two sizes, to show how time grows.
func BenchmarkFanOut(b *testing.B) {
	for _, width := range []int{10_000, 100_000} {
		var text, names strings.Builder
		text.WriteString("tasks:\n- {name: fork, runtime: 1, outputs: {in: 1MB}}\n")
		for i := range width {
			fmt.Fprintf(&text, "- {name: t%d, after: fork, runtime: %d, outputs: {out: 1KB}}\n", i, 1+i%50)
			fmt.Fprintf(&names, "t%d,", i)
		}
		data := fmt.Appendf(nil, "%s- {name: join, runtime: 1, after: [%s]}", text.String(), names.String())
		b.Run(fmt.Sprintf("read/%d", width), func(b *testing.B) {
			for b.Loop() {
				must.Get(formats.ParseWorkflows("f", data))
			}
		})
		s := scenario.Of("", scenario.Site().Cluster, must.Get(formats.ParseWorkflows("f", data)))
		b.Run(fmt.Sprintf("simulate/%d", width), func(b *testing.B) {
			for b.Loop() {
				must.Get(sim.Run(s.Cluster, s.Arrivals(1), policies.Native(heuristics.EFT), sim.Options{Noise: 0.3}))
			}
		})
	}
}
