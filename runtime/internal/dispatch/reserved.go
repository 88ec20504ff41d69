package dispatch

import (
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
)

// reservedOf describes what a task holds. It is the zero value for one core and no memory.
func reservedOf(t *workflow.Task, holds sched.Reservation) api.Reserved {
	if holds.Cores <= 1 && holds.MemoryBytes == 0 {
		return api.Reserved{}
	}
	return api.Reserved{
		Cores: holds.Cores, CoresLearned: holds.Cores > t.Cores,
		MemoryBytes: holds.MemoryBytes, MemoryLearned: holds.MemoryBytes > t.MemoryBytes,
	}
}

// notice tells the estimator what an attempt used before control hears that it has ended, and starts the next task.
func (a *Attempt) notice() {
	r := &a.result
	if a.d.config.Estimator != nil && (r.Err == nil || r.OutOfMemory) {
		a.d.config.Estimator.Notice(a.spec().Type, r.Runtime.Seconds(), r.Usage, r.OutOfMemory)
	}
}
