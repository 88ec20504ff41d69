package gateway

import (
	"sync"
	"time"

	"github.com/verge-runtime/verge/internal/chart"
	"github.com/verge-runtime/verge/runtime/api"
)

// trend is the gateway's course since it started, for about a week, in memory only.
type trend struct {
	mu          sync.Mutex
	meter       chart.Meter
	met, missed int
	swaps       []swap
}

type swap struct {
	atS  float64
	name string
}

func (t *trend) swapped(now float64, name string) {
	const kept = 20
	t.mu.Lock()
	defer t.mu.Unlock()
	t.swaps = append(t.swaps[max(len(t.swaps)-kept+1, 0):], swap{now, name})
}

func (t *trend) ended(w *api.Workflow) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.DeadlineMet != nil && *w.DeadlineMet {
		t.met++
	} else if w.DeadlineMet != nil {
		t.missed++
	}
}

// withReading calls use with the totals of this moment, and the trend locked.
func (g *Gateway) withReading(use func(*trend, chart.Reading)) {
	r, t := chart.Reading{AtS: g.now()}, &g.trend
	for _, n := range g.Nodes().Nodes {
		r.EnergyJ += n.EnergyJ
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r.Met, r.Missed = t.met, t.missed
	use(t, r)
}

func (g *Gateway) keepTrend() {
	for everyS := 0.0; g.lifetime.Err() == nil; {
		g.withReading(func(t *trend, r chart.Reading) {
			t.meter.Add(r)
			everyS = t.meter.EveryS
		})
		select {
		case <-g.lifetime.Done():
		case <-time.After(time.Duration(everyS * float64(time.Second))):
		}
	}
}
