package estimator

import (
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator/internal/ensemble"
)

// memoryUse is what is known of a type's peak memory. Exported fields are the stored state.
type memoryUse struct {
	Peak ensemble.Peak `cbor:"-"` // in MB; it is packed
	// Host is that of its last run. The LSTM is asked about it, so that a task's need is the same on every node.
	Host workflow.Host
	Kill memoryKill
}

// memoryKill is a lower bound, from a run that was killed for lack of memory.
type memoryKill struct {
	PeakBytes, InputBytes float64
	RunsLeft              int // to be measured before it lapses
}

const (
	// A type that has never reached this reserves nothing, so that the shortest tasks pay for no model and wait for no memory.
	leastModelledBytes = 8e6
	// firstMargin is for a peak that is all that is known, or that was cut short.
	firstMargin  = 1.5
	killLastsFor = 32
	// A run with fewer samples than this has likely passed its peak between them. The last repeats the one before.
	leastSamples = 4
)

func (m *memoryUse) known() bool { return m.Peak.Known() || m.Kill.RunsLeft > 0 }

// need returns the memory that a run may well reach, and that to reserve for it.
func (m *memoryUse) need(p *ensemble.Pool, f Forecaster, run func() workflow.Run) (peakBytes, reserveBytes float64) {
	if !m.known() {
		return 0, 0
	}
	r := new(run())
	if m.Peak.Known() {
		bounds := m.Peak.Bounds(p, sizesOf(r), forecastPeak(forecast(f, r, []workflow.Host{m.Host})))
		peakBytes, reserveBytes = bounds.Likely*1e6, bounds.Upper*1e6
	}
	least := m.Kill.leastFor(r.InputBytes)
	return math.Ceil(max(peakBytes, least)), math.Ceil(max(reserveBytes, least))
}

// forecastPeak is the LSTM's vote: the top of the series that it predicts.
func forecastPeak(f *Forecast) ensemble.Outside {
	vote := ensemble.NoOutside
	if f == nil {
		return vote
	}
	metric := slices.Index(f.Metrics, workflow.ResidentMB)
	if metric >= 0 {
		series := f.series(0, 1+metric)
		vote[0] = float64(max(slices.Max(series[:]), 0))
	}
	return vote
}

// learn takes in a run that succeeded. The forecast is of that run, or nil.
func (m *memoryUse) learn(p *ensemble.Pool, row *workflow.HistoryRow, f *Forecast) {
	peakBytes := row.Usage.PeakBytes()
	if peakBytes == 0 {
		return
	}
	m.Kill.RunsLeft = max(m.Kill.RunsLeft-1, 0)
	if peakBytes < leastModelledBytes && !m.Peak.Known() {
		return
	}
	sizes, vote := sizesOf(&row.Run), forecastPeak(f)
	if m.Peak.Known() && isPoorlySampled(row.Usage) && peakBytes/1e6 < m.Peak.Bounds(p, sizes, vote).Median {
		return
	}
	m.Host = row.Host
	m.Peak.Learn(p, sizes, peakBytes/1e6, vote)
}

func isPoorlySampled(u workflow.Usage) bool {
	return len(u[workflow.PeakResidentMB]) == 0 && len(u[workflow.ResidentMB]) < leastSamples
}

func (k *memoryKill) learn(peakBytes, inputBytes float64) {
	if k.RunsLeft > 0 {
		peakBytes, inputBytes = max(peakBytes, k.PeakBytes), min(inputBytes, k.InputBytes)
	}
	*k = memoryKill{PeakBytes: peakBytes, InputBytes: inputBytes, RunsLeft: killLastsFor}
}

// leastFor says nothing of a run with much less input than the one that was killed.
func (k *memoryKill) leastFor(inputBytes float64) float64 {
	if k.RunsLeft == 0 || inputBytes < k.InputBytes/2 {
		return 0
	}
	return k.PeakBytes * firstMargin
}
