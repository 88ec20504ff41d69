package estimator

import (
	"math"
	"slices"
	"sync"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator/internal/ensemble"
)

// Runs kept of each type.
const (
	runtimeWindow = 1000
	outputWindow  = 64
)

// Auto follows, for each type, whichever predictors have erred least lately. With a
// forecaster, the paper's method and the length of the predicted series are two of
// them. It is safe for concurrent use.
type Auto struct {
	mu         sync.Mutex
	pool       *ensemble.Pool
	sizePool   *ensemble.Pool // outputs are the same size on every node
	types      typeCache
	forecaster Forecaster
	paper      paperMethod
	outside    []ensemble.Outside
}

// taskType is all that Auto knows of one type. Exported fields are the stored state.
type taskType struct {
	Runtimes, Outputs ensemble.Model
	Neighbours        neighbours
}

// NewAuto returns an estimator that knows nothing, and keeps all that it learns in memory.
func NewAuto() *Auto {
	return &Auto{
		pool: ensemble.NewPool(), sizePool: ensemble.NewPool(), types: typeCache{changed: map[string]*taskType{}},
		paper: paperMethod{Method: LSTMKNN, PaperSettings: DefaultPaperSettings},
	}
}

// Use swaps the forecaster, which may be nil. The one before is not called again.
func (a *Auto) Use(f Forecaster) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forecaster = f
}

// Predict implements Estimator.
func (a *Auto) Predict(r *workflow.Run, hosts []workflow.Host, out []Estimate) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.types.get(r.Type)
	if t == nil {
		return false
	}
	s := t.Runtimes.Survey(a.pool, r)
	const batch = 256 // bounds an LSTM's memory
	for some := range slices.Chunk(hosts, batch) {
		for i, outside := range a.consult(t, r, some, forecast(a.forecaster, r, some)) {
			p50 := s.On(&some[i], outside)
			out[i] = Estimate{p50, t.Runtimes.Ceiling.Limit(t.Runtimes.Margin.P90(p50), &some[i])}
		}
		out = out[len(some):]
	}
	return true
}

// consult returns the answers of the LSTM path for each host.
func (a *Auto) consult(t *taskType, r *workflow.Run, hosts []workflow.Host, f *Forecast) []ensemble.Outside {
	a.outside = a.outside[:0]
	for range hosts {
		a.outside = append(a.outside, ensemble.NoOutside)
	}
	if f != nil {
		a.paper.predict(&t.Neighbours, r, hosts, f, func(i int, runS float64) {
			a.outside[i] = ensemble.Outside{runS, max(float64(f.series(i, 0)[Steps-1])/1000, 0)}
		})
	}
	return a.outside
}

// OutputBytes predicts the size of all a run's outputs, if its type has had any measured.
func (a *Auto) OutputBytes(r *workflow.Run) (float64, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.types.get(r.Type)
	if t == nil || t.Outputs.Seen == 0 {
		return 0, false
	}
	return math.Round(t.Outputs.Survey(a.sizePool, sizesOf(r)).On(&workflow.Host{}, ensemble.NoOutside)), true
}

// sizesOf returns the part of a run that the size of its outputs depends on.
func sizesOf(r *workflow.Run) *workflow.Run {
	return &workflow.Run{InputBytes: r.InputBytes, InputSizes: r.InputSizes}
}

// Learn implements Estimator.
func (a *Auto) Learn(row *workflow.HistoryRow) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t, host := a.types.get(row.Type), []workflow.Host{row.Host}
	if t == nil {
		t = &taskType{Runtimes: ensemble.Model{Window: runtimeWindow}, Outputs: ensemble.Model{Window: outputWindow}}
	}
	f := forecast(a.forecaster, &row.Run, host)
	a.types.change(row.Type, t)
	t.Runtimes.Learn(a.pool, &row.Run, row.RuntimeS, a.consult(t, &row.Run, host, f)[0])
	if row.OutputBytes != nil {
		t.Outputs.Learn(a.sizePool, sizesOf(&row.Run), *row.OutputBytes, ensemble.NoOutside)
	}
	if f != nil {
		a.paper.learn(&t.Neighbours, row, f)
	}
}
