package estimator

import (
	"math"
	"slices"
	"sync"

	"github.com/verge-runtime/verge/core/sched"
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
	// reading is held across each read of the disk, and is taken before mu. A type enters
	// memory only under it, so what a read returns cannot have gone stale meanwhile.
	reading sync.Mutex
	// mu is never held across a read of the disk, since the scheduler waits for it.
	mu         sync.Mutex
	pool       *ensemble.Pool
	sizePool   *ensemble.Pool // outputs are the same size on every node
	memoryPool *ensemble.Pool
	noticed    map[string]sched.Needs // by type; see Notice
	types      typeCache
	prefetcher prefetcher
	forecaster Forecaster
	models     *Models // the forecaster, if it is on the disk; both locks are held to change it
	paper      paperMethod
	outside    []ensemble.Outside
}

// taskType is all that Auto knows of one type. Exported fields are the stored state.
type taskType struct {
	Runtimes, Outputs ensemble.Model
	Neighbours        neighbours
	Use               resourceUse
}

// NewAuto returns an estimator that knows nothing, and keeps all that it learns in memory.
func NewAuto() *Auto {
	return &Auto{
		pool: ensemble.NewPool(), sizePool: ensemble.NewPool(), memoryPool: ensemble.NewPool(),
		noticed: map[string]sched.Needs{}, types: typeCache{changed: map[string]*taskType{}},
		paper: paperMethod{Method: LSTMKNN, PaperSettings: DefaultPaperSettings},
	}
}

// Use swaps the forecaster, which may be nil. The one before is not called again.
func (a *Auto) Use(f Forecaster) {
	a.reading.Lock()
	defer a.reading.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forecaster = f
	a.models, _ = f.(*Models)
}

// Predict implements Estimator. It may read the disk.
func (a *Auto) Predict(r *workflow.Run, hosts []workflow.Host, out []Estimate) bool {
	t := a.lockType(r.Type)
	defer a.mu.Unlock()
	return a.predict(t, a.forecaster, r, hosts, out)
}

// predictFromMemory is Predict, but never waits for the disk: it has what is missing read in
// the background. Until then the type is not known or, if only its LSTM is missing, goes without.
func (a *Auto) predictFromMemory(r *workflow.Run, hosts []workflow.Host, out []Estimate) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	t, found := a.types.find(r.Type)
	if found && !a.lacksLSTM(r.Type) {
		return a.predict(t, a.forecaster, r, hosts, out)
	}
	a.prefetch(r.Type)
	return a.predict(t, nil, r, hosts, out)
}

func (a *Auto) predict(t *taskType, f Forecaster, r *workflow.Run, hosts []workflow.Host, out []Estimate) bool {
	if t == nil || t.Runtimes.Seen == 0 { // its runs have all been killed
		return false
	}
	s := t.Runtimes.Survey(a.pool, r)
	const batch = 256 // bounds an LSTM's memory
	for some := range slices.Chunk(hosts, batch) {
		for i, outside := range a.consult(t, r, some, forecast(f, r, some)) {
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
// It may read the disk.
func (a *Auto) OutputBytes(r *workflow.Run) (float64, bool) {
	t := a.lockType(r.Type)
	defer a.mu.Unlock()
	if t == nil || t.Outputs.Seen == 0 {
		return 0, false
	}
	return math.Round(t.Outputs.Survey(a.sizePool, sizesOf(r)).On(&workflow.Host{}, ensemble.NoOutside)), true
}

// sizesOf returns the part of a run that the size of its outputs, or its memory, depends on.
func sizesOf(r *workflow.Run) *workflow.Run {
	return &workflow.Run{InputBytes: r.InputBytes, InputSizes: r.InputSizes}
}

// Learn implements Estimator. It may read the disk.
func (a *Auto) Learn(row *workflow.HistoryRow) {
	t := a.lockType(row.Type)
	defer a.mu.Unlock()
	host := []workflow.Host{row.Host}
	f := forecast(a.forecaster, &row.Run, host)
	t = a.change(row.Type, t)
	t.Runtimes.Learn(a.pool, &row.Run, row.RuntimeS, a.consult(t, &row.Run, host, f)[0])
	if row.OutputBytes != nil {
		t.Outputs.Learn(a.sizePool, sizesOf(&row.Run), *row.OutputBytes, ensemble.NoOutside)
	}
	if f != nil {
		a.paper.learn(&t.Neighbours, row, f)
	}
	t.Use.Memory.learn(a.memoryPool, row, f)
	t.Use.Cores.learn(row)
}

// change returns a type that is about to learn, which is a new one if t is nil.
func (a *Auto) change(name string, t *taskType) *taskType {
	if t == nil {
		t = &taskType{Runtimes: ensemble.Model{Window: runtimeWindow}, Outputs: ensemble.Model{Window: outputWindow}}
	}
	a.types.change(name, t)
	delete(a.noticed, name)
	return t
}
