package bench

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/models"
)

// recorded returns the example history's runs of gzip, over and over on 24 nodes.
func recorded() (row func(i int) *workflow.HistoryRow, hosts []workflow.Host) {
	var rows []*workflow.HistoryRow
	for r, err := range formats.ReadHistories("../examples/commands/history.jsonl") {
		if must.Do(err); r.Type == "gzip" {
			rows = append(rows, r)
		}
	}
	for i := range 24 {
		hosts = append(hosts, workflow.Host{Node: "node-" + strconv.Itoa(i), Speed: 0.3 + float64(i)/20, Cores: 4})
	}
	return func(i int) *workflow.HistoryRow {
		r := *rows[i%len(rows)]
		r.Host, r.InputBytes = hosts[(i+i/len(rows))%len(hosts)], r.InputBytes+float64(i%977*100)
		r.RuntimeS /= r.Speed
		return &r
	}, hosts
}

func BenchmarkEstimate24Nodes(b *testing.B) {
	row, hosts := recorded()
	for _, history := range []int{1000, 100_000} {
		auto, out := estimator.NewAuto(), make([]estimator.Estimate, len(hosts))
		for i := range history {
			auto.Learn(row(i))
		}
		for _, f := range []estimator.Forecaster{nil, must.Get(estimator.OpenModels(models.ExampleEstimator()))} {
			auto.Use(f)
			b.Run(fmt.Sprintf("history=%d/lstm=%t", history, f != nil), func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					auto.Predict(&row(i).Run, hosts, out)
				}
			})
		}
	}
}

// BenchmarkLearn reports the heap that is left after each of 10,000 types has had its turns.
func BenchmarkLearn(b *testing.B) {
	row, _ := recorded()
	for _, types := range []int{1, 10_000} {
		b.Run(fmt.Sprintf("types=%d", types), func(b *testing.B) {
			archive := map[string][]byte{}
			auto := must.Get(estimator.Restore(nil, estimator.Archive{Type: func(name string) ([]byte, error) { return archive[name], nil }}))
			for i := 0; b.Loop(); i++ {
				r := row(i)
				r.Type = strconv.Itoa(i % types)
				auto.Learn(r)
				if c := auto.Checkpoint(false); c != nil {
					for name, state := range c.Types {
						archive[name] = state
					}
					c.Stored()
				}
			}
			clear(archive)
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			b.ReportMetric(float64(m.HeapAlloc)/1e6, "heap-MB")
			runtime.KeepAlive(auto)
		})
	}
}
