package scenario

import (
	"strconv"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

// builder makes a workflow in which every edge carries one file of its own.
type builder struct{ w *workflow.Workflow }

// taskName spares small workflows from formatting the same names over and over.
func taskName(i int) string {
	if names := [...]string{"t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8"}; i < len(names) {
		return names[i]
	}
	return "t" + strconv.Itoa(i+1)
}

func newBuilder(kind string, n, tasks int) builder {
	return builder{&workflow.Workflow{
		Name:  kind + "-" + strconv.Itoa(n),
		Tasks: make([]workflow.Task, 0, tasks),
		Files: make([]workflow.File, 0, 2*tasks),
	}}
}

// task adds a task of one core and returns its index.
func (b builder) task(runtimeS float64) int {
	i := len(b.w.Tasks)
	b.w.Tasks = append(b.w.Tasks, workflow.Task{Name: taskName(i), RuntimeS: runtimeS, ActualRuntimeS: runtimeS, Cores: 1})
	return i
}

// file adds an output of a task, or one of the workflow's own files.
func (b builder) file(producer int, bytes float64) int {
	b.w.Files = append(b.w.Files, workflow.File{Bytes: bytes, Producer: producer})
	return len(b.w.Files) - 1
}

// read makes a task read a file, and wait for its producer.
func (b builder) read(task, file int) {
	t := &b.w.Tasks[task]
	t.Inputs = append(t.Inputs, file)
	if p := b.w.Files[file].Producer; p != workflow.NoTask {
		t.Parents = append(t.Parents, p)
	}
}

func (b builder) edge(parent, child int, bytes float64) { b.read(child, b.file(parent, bytes)) }

func (b builder) done() *workflow.Workflow {
	if err := b.w.Link(); err != nil {
		panic("a generator made an invalid workflow: " + err.Error())
	}
	return b.w
}

// addNodes appends count copies of n, numbered from 1.
func addNodes(c *cluster.Cluster, count int, n cluster.Node) {
	stem := n.Name + "-"
	for i := range count {
		n.Name = stem + strconv.Itoa(i+1)
		c.Nodes = append(c.Nodes, n)
	}
}
