package lstm

import (
	"math"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

// Online is a Forecaster that learns a row at a time, as the paper's does.
type Online struct {
	seed     uint64
	models   map[string]*model
	forecast estimator.Forecast
}

// NewOnline returns one that knows nothing.
func NewOnline(seed uint64) *Online { return &Online{seed: seed, models: map[string]*model{}} }

// Learn takes a step on the row, and some on earlier ones. The paper takes a hundred on
// the row alone, which would leave a network that knows only the latest run.
func (o *Online) Learn(row *workflow.HistoryRow) {
	const replays, rate = 15, 0.004
	m := o.models[row.Type]
	if m == nil {
		m = newModel(row.Type, o.seed)
		o.models[row.Type] = m
	}
	m.add(row)
	m.step(&m.examples[len(m.examples)-1], rate)
	for i := range replays {
		m.step(&m.examples[m.rng.IntN(len(m.examples))], rate*float64(replays-i)/replays)
	}
}

// Forecast implements estimator.Forecaster.
func (o *Online) Forecast(r *workflow.Run, hosts []workflow.Host) *estimator.Forecast {
	m := o.models[r.Type]
	if m == nil {
		return nil
	}
	channels := m.channels()
	o.forecast = estimator.Forecast{Metrics: m.metrics, Hosts: len(hosts), Values: nn.Resize(o.forecast.Values, steps*len(hosts)*channels)}
	for h := range hosts {
		for i, v := range m.forward(r, hosts[h]) {
			o.forecast.Values[(i/channels*len(hosts)+h)*channels+i%channels] = float32(math.Expm1(float64(v)))
		}
	}
	return &o.forecast
}
