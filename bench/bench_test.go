// Package bench holds the benchmarks that `make bench` runs. The folders below it are
// programs that measure whole commands.
package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/bench/internal/load"
	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/sim/scenario"
	"github.com/verge-runtime/verge/wasm/heuristics"
	"github.com/verge-runtime/verge/wasm/modules"
)

func eachPolicy(b *testing.B, run func(b *testing.B, s *scenario.Scenario, p sched.Policy)) {
	for _, source := range []*policies.Source{{Name: "eft"}, {Name: "thrift"}, {Name: "user-eft", Module: must.Get(modules.Read("eft"))}, {Name: policies.Default}} {
		p := must.Get(source.Load(policies.UserCacheDir()))
		for _, nodes := range []int{24, 1000} {
			b.Run(fmt.Sprintf("%s/%d", source.Name, nodes), func(b *testing.B) { run(b, load.PaperOn(nodes), p) })
		}
		p.Close()
	}
}

// BenchmarkDecision times the observation and the policy.
func BenchmarkDecision(b *testing.B) {
	eachPolicy(b, func(b *testing.B, s *scenario.Scenario, p sched.Policy) {
		for decide, _ := load.Decision(len(s.Cluster.Nodes), p); b.Loop(); {
			decide()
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
		data := load.ForkJoin(width)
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
