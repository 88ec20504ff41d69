package estimator

import (
	"math"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
)

// resourceUse is what a type has been seen to use of its nodes. Exported fields are the stored state.
type resourceUse struct {
	Memory memoryUse
	Cores  coresUse
}

func (u *resourceUse) known() bool { return u.Memory.known() || u.Cores.need() > 0 }

// Needs predicts the cores and memory of a run. It may read the disk.
func (a *Auto) Needs(r *workflow.Run) sched.Needs {
	return a.needsOf(r.Type, func() workflow.Run { return *r })
}

func (a *Auto) needsOf(name string, run func() workflow.Run) sched.Needs {
	t := a.lockType(name)
	defer a.mu.Unlock()
	return a.needs(t, name, a.forecaster, run)
}

// needsFromMemory is Needs, but never waits for the disk; see predictFromMemory.
func (a *Auto) needsFromMemory(name string, run func() workflow.Run) sched.Needs {
	a.mu.Lock()
	defer a.mu.Unlock()
	t, found := a.types.find(name)
	if found && !a.lacksLSTM(name) {
		return a.needs(t, name, a.forecaster, run)
	}
	a.prefetch(name)
	return a.needs(t, name, nil, run)
}

// needs describes the run only if there is a model to ask, which there is not for the shortest tasks.
func (a *Auto) needs(t *taskType, name string, f Forecaster, run func() workflow.Run) sched.Needs {
	needs := a.noticed[name]
	if t == nil || !t.Use.known() {
		return needs
	}
	peakBytes, reserveBytes := t.Use.Memory.need(a.memoryPool, f, run)
	return greater(needs, sched.Needs{Cores: t.Use.Cores.need(), PeakBytes: peakBytes, MemoryBytes: reserveBytes})
}

func greater(a, b sched.Needs) sched.Needs {
	return sched.Needs{
		Cores:       max(a.Cores, b.Cores),
		PeakBytes:   min(max(a.PeakBytes, b.PeakBytes), cluster.MaxAmount),
		MemoryBytes: min(max(a.MemoryBytes, b.MemoryBytes), cluster.MaxAmount),
	}
}

// LearnKill takes in a run that was killed for lack of memory. All that it teaches is that
// the run needed more than it had reached. It may read the disk.
func (a *Auto) LearnKill(row *workflow.HistoryRow) {
	peakBytes := row.Usage.PeakBytes()
	if peakBytes == 0 {
		return
	}
	t := a.lockType(row.Type)
	defer a.mu.Unlock()
	t = a.change(row.Type, t)
	t.Use.Memory.Kill.learn(peakBytes, row.InputBytes)
}

// maxNoticed bounds the types whose runs are never learned, as when the disk is full.
const maxNoticed = 1024

// Notice takes note of a type's first run, or of one that was killed for lack of memory, until a run
// of the type is next learned. A gateway learns only what is on its disk, but starts the next task of a
// fan-out at once. Notice never waits for the disk.
func (a *Auto) Notice(name string, runtimeS float64, usage workflow.Usage, killed bool) {
	var use coresUse
	use.learn(&workflow.HistoryRow{RuntimeS: runtimeS, Usage: usage})
	needs := sched.Needs{Cores: use.need()}
	peakBytes := usage.PeakBytes()
	if peakBytes >= leastModelledBytes {
		needs.PeakBytes, needs.MemoryBytes = peakBytes, math.Ceil(peakBytes*firstMargin)
	}
	if killed {
		needs = sched.Needs{PeakBytes: needs.MemoryBytes, MemoryBytes: needs.MemoryBytes}
	}
	if needs == (sched.Needs{}) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t, _ := a.types.find(name)
	if !killed && t != nil && t.Use.Memory.Peak.Known() {
		return
	}
	if len(a.noticed) == maxNoticed {
		clear(a.noticed)
	}
	a.noticed[name] = greater(a.noticed[name], needs)
}
