// Package trend keeps a gateway's energy, deadlines and swaps of policy over time: for about
// a week, and in memory only.
package trend

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/verge-runtime/verge/internal/chart"
)

const keptSwaps = 20

// Swap is a policy becoming active.
type Swap struct {
	AtS    float64
	Policy string
}

// Trend is safe for concurrent use.
type Trend struct {
	nowS, energyJ func() float64

	mu          sync.Mutex
	meter       chart.Meter
	met, missed int
	swaps       []Swap
}

// New takes a clock, and a function that returns the energy used so far.
func New(nowS, energyJ func() float64) *Trend {
	return &Trend{nowS: nowS, energyJ: energyJ, meter: chart.Meter{EveryS: 10, LongestS: 1000}}
}

// AddSwap records that a policy has become active.
func (t *Trend) AddSwap(policy string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.swaps) == keptSwaps {
		t.swaps = t.swaps[1:]
	}
	t.swaps = append(t.swaps, Swap{t.nowS(), policy})
}

// AddWorkflow counts a workflow that has ended. One that had no deadline gives nil.
func (t *Trend) AddWorkflow(deadlineMet *bool) {
	if deadlineMet == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if *deadlineMet {
		t.met++
	} else {
		t.missed++
	}
}

// Run takes readings until ctx ends.
func (t *Trend) Run(ctx context.Context) {
	for {
		wait := t.sample()
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// sample keeps a reading, and returns the time until the next.
func (t *Trend) sample() time.Duration {
	reading := t.read()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.meter.Add(reading)
	return time.Duration(t.meter.EveryS * float64(time.Second))
}

// Snapshot returns the readings, of which the last is of this moment, and the latest swaps.
func (t *Trend) Snapshot() ([]chart.Reading, []Swap) {
	t.mu.Lock()
	readings := slices.Clone(t.meter.Readings)
	swaps := slices.Clone(t.swaps)
	t.mu.Unlock()
	return append(readings, t.read()), swaps
}

// read asks for the energy before it takes the lock, as that waits for the scheduler.
func (t *Trend) read() chart.Reading {
	energyJ := t.energyJ()
	t.mu.Lock()
	defer t.mu.Unlock()
	return chart.Reading{AtS: t.nowS(), EnergyJ: energyJ, Met: t.met, Missed: t.missed}
}
