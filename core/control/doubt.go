package control

import (
	"fmt"

	"github.com/verge-runtime/verge/core/sched"
)

// A workflow is in doubt when its record may be older than what has happened, as after a restore.
// Any of its unrepeatable tasks may have run since, so none is placed until the operator says so.

func (w *run) holds(task int) bool { return w.inDoubt && w.Spec.Tasks[task].Unrepeatable }

// firstHeld returns -1 if no task waits for the operator.
func (w *run) firstHeld() int {
	for i := range w.Tasks {
		if w.holds(i) && w.Tasks[i].State == sched.Blocked {
			return i
		}
	}
	return -1
}

// Held says which of a workflow's tasks waits for a Release, or is empty if none does.
func (c *Control) Held(workflow int) string {
	w := c.workflows.Get(workflow)
	if w == nil || w.firstHeld() < 0 {
		return ""
	}
	name := w.Spec.Tasks[w.firstHeld()].Name
	return fmt.Sprintf("task %q is not repeatable, and may have run in a time of which the gateway has lost its records", name)
}

func (c *Control) release(w *run) {
	if w != nil && w.inDoubt {
		w.inDoubt = false
		c.markBroken(w) // the scheduler starts over with it
	}
}
