// Package observation defines what a policy sees when it places a task: one row
// for the task and one for each node, as float32 columns. Values are finite and
// times are seconds from now.
//
// The rows live in one block of memory in the layout that a WASM guest reads, so
// handing an observation over is a single copy. Every platform that Verge runs
// on is little-endian, as that layout is.
package observation

import "unsafe"

// Version counts the times that columns have been appended.
const Version = 1

// NoDeadlineS stands for deadlines and slack when a workflow has no deadline.
const NoDeadlineS = 1e9

// The width of each row in this version.
const (
	TaskColumns = int(unsafe.Sizeof(Task{}) / 4)
	NodeColumns = int(unsafe.Sizeof(Node{}) / 4)
)

type header struct{ version, taskColumns, nodeColumns, seed uint32 }

const headerWords = int(unsafe.Sizeof(header{}) / 4)

// Observation is a view of one block: a header, the task row, the node rows.
type Observation struct {
	words            []float32
	nodes            int
	firstRow, stride int
}

// New returns a zeroed observation of the given number of nodes.
func New(nodes int) *Observation {
	words := make([]float32, headerWords+TaskColumns+nodes*NodeColumns)
	*(*header)(unsafe.Pointer(&words[0])) = header{Version, uint32(TaskColumns), uint32(NodeColumns), 0}
	o := View(words, nodes)
	return &o
}

// View reads a block that a host of this or a later version wrote.
func View(words []float32, nodes int) Observation {
	h := (*header)(unsafe.Pointer(&words[0]))
	return Observation{words, nodes, headerWords + int(h.taskColumns), int(h.nodeColumns)}
}

// Clone returns a copy that later decisions leave alone.
func (o *Observation) Clone() *Observation {
	c := *o
	c.words = append([]float32(nil), o.words...)
	return &c
}

// Seed is a random number for this decision, the same whenever it is replayed.
func (o *Observation) Seed() uint32 { return (*header)(unsafe.Pointer(&o.words[0])).seed }

// SetSeed sets what Seed returns.
func (o *Observation) SetSeed(seed uint32) { (*header)(unsafe.Pointer(&o.words[0])).seed = seed }

// Task returns the task's row.
func (o *Observation) Task() *Task { return (*Task)(unsafe.Pointer(&o.words[headerWords])) }

// Len returns the number of nodes.
func (o *Observation) Len() int { return o.nodes }

// Node returns the row of node i, in the cluster's order.
func (o *Observation) Node(i int) *Node {
	return (*Node)(unsafe.Pointer(&o.words[o.firstRow+i*o.stride]))
}

// Eligible reports whether i names a node on which the task may be placed.
func (o *Observation) Eligible(i int) bool {
	return i >= 0 && i < o.nodes && o.Node(i).Eligible != 0
}

// TaskValues returns the task's row as a vector.
func (o *Observation) TaskValues() []float32 { return o.words[headerWords:o.firstRow] }

// NodeValues returns the nodes' rows as a row-major matrix.
func (o *Observation) NodeValues() []float32 { return o.words[o.firstRow:][:o.nodes*o.stride] }

// Bytes returns the whole block, without copying it.
func (o *Observation) Bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&o.words[0])), 4*len(o.words))
}
