package sched

import "github.com/verge-runtime/verge/core/workflow"

// A spec has the sizes that were expected. Those that have been measured since are kept here.

func (w *Workflow) measure(files []int, bytes []int64) {
	if len(bytes) > 0 && w.sizes == nil {
		w.sizes = make([]float64, len(w.Spec.Files))
		for i := range w.sizes {
			w.sizes[i] = w.Spec.Files[i].Bytes
		}
	}
	for k, size := range bytes {
		w.sizes[files[k]] = float64(size)
	}
}

// FileBytes is a file's measured size, or else the expected.
func (w *Workflow) FileBytes(file int) float64 {
	if w.sizes == nil {
		return w.Spec.Files[file].Bytes
	}
	return w.sizes[file]
}

func (w *Workflow) edgeBytes(e *workflow.Edge) float64 {
	if w.sizes == nil {
		return e.Bytes
	}
	return w.sumBytes(e.Files)
}

// InputBytes is the size of all that the task reads, as far as that is known.
func (t *Task) InputBytes() float64 {
	if t.Workflow.sizes == nil {
		return t.Spec.InputBytes
	}
	return t.Workflow.sumBytes(t.Spec.Inputs)
}

func (w *Workflow) sumBytes(files []int) (sum float64) {
	for _, f := range files {
		sum += w.sizes[f]
	}
	return sum
}
