package workflow

import "slices"

// These are for a driver that replaces a linked workflow's first guesses, and so needs
// a workflow that nothing else is reading.

// Clone returns a copy whose run times and sizes may be changed.
func (w *Workflow) Clone() *Workflow {
	c := *w
	c.Tasks, c.Files = slices.Clone(w.Tasks), slices.Clone(w.Files)
	for i := range c.Tasks {
		c.Tasks[i].Edges = slices.Clone(c.Tasks[i].Edges)
	}
	return &c
}

// Recount brings a task's sums of bytes up to date with its files.
func (w *Workflow) Recount(task int) {
	t := &w.Tasks[task]
	t.InputBytes, t.OutputBytes = 0, w.bytesOf(t.Outputs)
	for i := range t.Edges {
		e := &t.Edges[i]
		e.Bytes = w.bytesOf(e.Files)
		t.InputBytes += e.Bytes
	}
}

func (w *Workflow) bytesOf(files []int) (sum float64) {
	for _, f := range files {
		sum += w.Files[f].Bytes
	}
	return sum
}

// ShareOutputBytes sets the size of all a task's outputs, keeping their proportions.
func (w *Workflow) ShareOutputBytes(task int, bytes float64) {
	t := &w.Tasks[task]
	for _, i := range t.Outputs {
		if f := &w.Files[i]; t.OutputBytes > 0 {
			f.Bytes = bytes * (f.Bytes / t.OutputBytes)
		} else {
			f.Bytes = bytes / float64(len(t.Outputs))
		}
	}
	t.OutputBytes = bytes
}

// Retime brings each task's PathAfterS up to date with the run times.
func (w *Workflow) Retime() {
	for _, i := range slices.Backward(w.order) {
		t := &w.Tasks[i]
		t.PathAfterS = 0
		for _, c := range t.Children {
			t.PathAfterS = max(t.PathAfterS, w.Tasks[c].RuntimeS+w.Tasks[c].PathAfterS)
		}
	}
}

// Outline returns, not yet linked, only what the scheduler needs of an expanded workflow:
// no commands, variables or hooks.
func (w *Workflow) Outline() *Workflow {
	o := &Workflow{Name: w.Name, DeadlineS: w.DeadlineS, Priority: w.Priority, MaxParallel: w.MaxParallel}
	for _, f := range w.Files {
		o.Files = append(o.Files, File{Name: f.Name, Bytes: f.Bytes, Producer: f.Producer})
	}
	for i := range w.Tasks {
		t := &w.Tasks[i]
		o.Tasks = append(o.Tasks, Task{
			Name: t.Name, Type: t.Type, RuntimeS: t.RuntimeS, ActualRuntimeS: t.ActualRuntimeS, Cores: t.Cores, MemoryBytes: t.MemoryBytes,
			TimeoutS: t.TimeoutS, Partial: t.Partial, Where: t.Where, Parents: t.Parents, Inputs: t.Inputs,
		})
	}
	return o
}

// Only cuts an Outline down to some of its tasks, and to some of the files that those or nobody make.
func (w *Workflow) Only(keepTask func(int) bool, keepFile func(*File) bool) *Workflow {
	o := *w
	o.Tasks, o.Files = nil, nil
	tasks, files := map[int]int{}, map[int]int{} // the new place of each that is kept
	for i := range w.Tasks {
		if keepTask(i) {
			tasks[i], o.Tasks = len(o.Tasks), append(o.Tasks, w.Tasks[i])
		}
	}
	tasks[NoTask] = NoTask
	for i, f := range w.Files {
		if producer, kept := tasks[f.Producer]; kept && keepFile(&f) {
			f.Producer = producer
			files[i], o.Files = len(o.Files), append(o.Files, f)
		}
	}
	for i := range o.Tasks {
		t := &o.Tasks[i]
		t.Parents, t.Inputs = moved(t.Parents, tasks), moved(t.Inputs, files)
	}
	return &o
}

func moved(indices []int, places map[int]int) (kept []int) {
	for _, i := range indices {
		if place, found := places[i]; found {
			kept = append(kept, place)
		}
	}
	return kept
}
