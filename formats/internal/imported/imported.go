// Package imported builds a workflow from what another system's file says of it. The rules that
// all those formats share are here. Commands are never read, so they can never be run.
package imported

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
)

// Workflow refers to tasks and files by name.
type Workflow struct {
	Name, Source, Format string
	Tasks                []Task
	Sizes                map[string]float64 // of files whose uses give none
	// FilesOrderTasks makes the one task that writes a file a parent of those that read it.
	FilesOrderTasks bool
}

// Task leaves out what its file does not say.
type Task struct {
	Name, Type        string
	Alias             string // another name, by which others may refer to it if no other task has it
	Line              int
	RuntimeS, Cores   *float64
	MemoryBytes       float64
	Subworkflow       bool
	Parents, Children []string
	Inputs, Outputs   []Use
}

// Use is a task's mention of a file.
type Use struct {
	Name  string
	Bytes *float64
}

type builder struct {
	*Workflow
	w       *workflow.Workflow
	index   *Index
	written map[string][]int // files, by name, in the order of their producers

	negativeRuntimes, negativeSizes, unsized, subworkflows int
}

// Build returns the linked workflow, with its tasks in the same order.
func (in *Workflow) Build() (*workflow.Workflow, error) {
	b := &builder{Workflow: in, w: &workflow.Workflow{Name: in.Name, Source: in.Source, ImportedFrom: in.Format}}
	for _, step := range []func() error{b.tasks, b.outputs, b.parents, b.inputs, b.w.Link} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for _, note := range []struct {
		count int
		text  string
	}{
		{b.negativeRuntimes, "negative run times: %d; each is taken as 0"},
		{b.negativeSizes, "negative sizes: %d; each is taken as 0"},
		{b.unsized, "files with no size: %d; each is taken as empty"},
		{b.subworkflows, "sub-workflows: %d; each is taken as one task"},
	} {
		if note.count > 0 {
			b.w.Assumptions = append(b.w.Assumptions, fmt.Sprintf(note.text, note.count))
		}
	}
	return b.w, nil
}

// atLeastZero counts a negative amount. They come from a generator's normal distributions,
// whose tails pass 0, and 0 is the nearest that can be.
func atLeastZero(amount float64, count *int) float64 {
	if amount < 0 {
		*count++
	}
	return max(amount, 0)
}

func (b *builder) tasks() error {
	b.index = NewIndex(b.Tasks)
	b.w.Tasks = make([]workflow.Task, len(b.Tasks))
	for i := range b.Tasks {
		in, t := &b.Tasks[i], &b.w.Tasks[i]
		*t = workflow.Task{Name: in.Name, Type: in.Type, Line: in.Line, Cores: 1, MemoryBytes: in.MemoryBytes, RuntimeS: workflow.DefaultRuntimeS}
		if in.Name == "" {
			return b.w.Errorf(i, "task number %d has no id", i+1)
		}
		if b.index.byName[in.Name] != i {
			return b.w.Errorf(i, "duplicate id")
		}
		t.RuntimeAssumed = in.RuntimeS == nil
		if !t.RuntimeAssumed {
			t.RuntimeS = atLeastZero(*in.RuntimeS, &b.negativeRuntimes)
		}
		t.ActualRuntimeS = t.RuntimeS
		if in.Subworkflow {
			b.subworkflows++
		}
		if in.Cores != nil && !(*in.Cores >= 0 && *in.Cores <= workflow.MaxCores) {
			return b.w.Errorf(i, "its cores (%g) must be from 0 to %d", *in.Cores, workflow.MaxCores)
		} else if in.Cores != nil {
			t.Cores = int(max(math.Ceil(*in.Cores), 1))
			t.StatesOneCore = t.Cores == 1
		}
		in.Inputs, in.Outputs = b.distinct(in.Inputs), b.distinct(in.Outputs)
	}
	return nil
}

// distinct gives uses their sizes, sorts them and drops repeats, so that their order has no effect.
func (b *builder) distinct(uses []Use) []Use {
	for i, u := range uses {
		if size, known := b.Sizes[u.Name]; u.Bytes == nil && known {
			uses[i].Bytes = &size
		}
		if size := uses[i].Bytes; size != nil && *size < 0 {
			uses[i].Bytes = new(atLeastZero(*size, &b.negativeSizes))
		}
	}
	slices.SortStableFunc(uses, func(a, b Use) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(uses, func(a, b Use) bool { return a.Name == b.Name })
}

func (b *builder) add(u Use, producer int) int {
	f := workflow.File{Name: u.Name, Producer: producer}
	if u.Bytes == nil {
		b.unsized++
	} else {
		f.Bytes = *u.Bytes
	}
	b.w.Files = append(b.w.Files, f)
	return len(b.w.Files) - 1
}

func (b *builder) outputs() error {
	b.written = make(map[string][]int, len(b.Tasks))
	for i := range b.Tasks {
		for _, u := range b.Tasks[i].Outputs {
			b.written[u.Name] = append(b.written[u.Name], b.add(u, i))
		}
	}
	return nil
}

// parents takes an edge from either end.
func (b *builder) parents() error {
	tasks := b.w.Tasks
	for i := range b.Tasks {
		in := &b.Tasks[i]
		for _, name := range in.Parents {
			p, err := b.index.Find("parent", name)
			if err != nil {
				return b.w.Errorf(i, "%v", err)
			}
			tasks[i].Parents = append(tasks[i].Parents, p)
		}
		for _, name := range in.Children {
			c, err := b.index.Find("child", name)
			if err != nil {
				return b.w.Errorf(i, "%v", err)
			}
			tasks[c].Parents = append(tasks[c].Parents, i)
		}
		for _, u := range in.Inputs {
			if files := b.written[u.Name]; b.FilesOrderTasks && len(files) == 1 && b.w.Files[files[0]].Producer != i {
				tasks[i].Parents = append(tasks[i].Parents, b.w.Files[files[0]].Producer)
			}
		}
	}
	for i := range tasks {
		slices.Sort(tasks[i].Parents)
		tasks[i].Parents = slices.Compact(tasks[i].Parents)
	}
	return nil
}

// inputs gives each task the files that a parent writes, at the writer's size, and those that no
// other task writes, at the largest size that a reader states. Any other is on no edge.
func (b *builder) inputs() error {
	w, own, links := b.w, map[string]int{}, 0
	for i := range b.Tasks {
		t := &w.Tasks[i]
		for _, u := range b.Tasks[i].Inputs {
			if files := b.written[u.Name]; len(files) > 1 || len(files) == 1 && w.Files[files[0]].Producer != i {
				t.Inputs = b.appendWrittenBy(t.Inputs, files, t.Parents)
				continue
			}
			f, known := own[u.Name]
			if !known {
				f = b.add(u, workflow.NoTask)
				own[u.Name] = f
			} else if u.Bytes != nil {
				w.Files[f].Bytes = max(w.Files[f].Bytes, *u.Bytes)
			}
			t.Inputs = append(t.Inputs, f)
		}
		links += len(t.Parents) + len(t.Inputs)
		if links > workflow.MaxLinks {
			return w.Errorf(i, "the workflow passes the limit of %d parents and inputs in all", workflow.MaxLinks)
		}
	}
	return nil
}

// appendWrittenBy goes through whichever is fewer, the files or the tasks. Both are in order.
func (b *builder) appendWrittenBy(found, files, tasks []int) []int {
	producer := func(f, task int) int { return b.w.Files[f].Producer - task }
	if len(tasks) < len(files) {
		for _, task := range tasks {
			if k, ok := slices.BinarySearchFunc(files, task, producer); ok {
				found = append(found, files[k])
			}
		}
		return found
	}
	for _, f := range files {
		if _, ok := slices.BinarySearch(tasks, b.w.Files[f].Producer); ok {
			found = append(found, f)
		}
	}
	return found
}
