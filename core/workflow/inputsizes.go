package workflow

import (
	"cmp"
	"path"
	"slices"
)

// MaxInputSizes is how many of a run's input sizes the estimator tells apart.
const MaxInputSizes = 4

// InputSizes splits a task's input bytes for Run.InputSizes. It returns nil if there is
// only one part.
//
// Inputs of one name, as in a gather, are one part. If there are too many names, so are
// those of one extension, and the last part takes whatever is still left. Parts are
// ordered by extension and then by name, because an input must keep its place from run
// to run, and imported workflows keep neither the order nor the whole name.
func (w *Workflow) InputSizes(task int) []float64 {
	return w.InputSizesBy(task, func(file int) float64 { return w.Files[file].Bytes })
}

// InputSizesBy is InputSizes with other sizes than the workflow's own.
func (w *Workflow) InputSizesBy(task int, bytesOf func(file int) float64) []float64 {
	inputs := w.Tasks[task].Inputs
	if len(inputs) < 2 {
		return nil
	}
	parts, fit := w.groupInputs(inputs, bytesOf, func(name string) string { return name })
	if !fit {
		parts, _ = w.groupInputs(inputs, bytesOf, path.Ext)
	}
	if len(parts) < 2 {
		return nil
	}
	slices.SortFunc(parts, func(a, b inputPart) int {
		return cmp.Or(cmp.Compare(path.Ext(a.key), path.Ext(b.key)), cmp.Compare(a.key, b.key))
	})
	sizes := make([]float64, len(parts))
	for i, part := range parts {
		sizes[i] = part.bytes
	}
	return sizes
}

type inputPart struct {
	key   string
	bytes float64
}

// groupInputs sums files by a key of their names, and reports whether each key got a part of its own.
func (w *Workflow) groupInputs(files []int, bytesOf func(file int) float64, keyOf func(name string) string) (parts []inputPart, fit bool) {
	parts = make([]inputPart, 0, MaxInputSizes)
	fit = true
	for _, f := range files {
		key := keyOf(w.Files[f].Name)
		i := slices.IndexFunc(parts, func(part inputPart) bool { return part.key == key })
		switch {
		case i >= 0:
			parts[i].bytes += bytesOf(f)
		case len(parts) < MaxInputSizes:
			parts = append(parts, inputPart{key, bytesOf(f)})
		default:
			parts[MaxInputSizes-1].bytes += bytesOf(f)
			fit = false
		}
	}
	return parts, fit
}
