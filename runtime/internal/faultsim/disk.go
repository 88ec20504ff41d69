package faultsim

import (
	"slices"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/core/timetable"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// disk is all of the gateway that a crash leaves.
type disk struct {
	*world
	rows       []*row // by Seq, from 1
	nodes      []store.Node
	sleepsOwed []string
	checkpoint control.Checkpoint
	uptimeS    float64
	schedule   timetable.State

	full       bool
	queue      []write
	committing bool
	writesToGo int // before the power fails, if above 0
}

// row is a stored workflow, with its files on the gateway.
type row struct {
	store.Workflow
	spec    *workflow.Workflow
	tasks   []store.Task
	files   map[int]content
	askedAt float64 // the gateway's true uptime when it was submitted or retried
}

// content stands for the bytes of a file: the execution that wrote them, or nil for a workflow's own.
type content struct {
	by    *execution
	bytes int64
}

type write struct {
	apply     func()
	done      func(error)
	mustStick bool
}

func newDisk(w *world) *disk { return &disk{world: w, schedule: timetable.State{Through: w.wall()}} }

// record is tried until it sticks, and try may be refused. Both are as the store's.
func (d *disk) record(apply func(), done func(error)) { d.enqueue(write{apply, done, true}) }
func (d *disk) try(apply func(), done func(error))    { d.enqueue(write{apply, done, false}) }

func (d *disk) enqueue(w write) {
	d.queue = append(d.queue, w)
	d.commitSoon()
}

func (d *disk) commitSoon() {
	if d.committing || len(d.queue) == 0 {
		return
	}
	d.committing = true
	delayS := d.between(0.002, 0.02)
	if d.full || d.storm.raging && d.chance(0.02) {
		delayS = d.between(0.5, 2)
	}
	d.gateway.after(delayS, d.commit)
}

func (d *disk) commit() {
	g, queue := d.gateway, d.queue
	d.queue, d.committing = nil, false
	for _, w := range queue {
		switch {
		case d.full && w.mustStick:
			d.queue = append(d.queue, w)
		case d.full:
			g.later(0, func() { w.done(refusal.ErrDiskFull) })
		case !d.commitOne(w):
			return
		}
	}
	d.commitSoon()
}

// commitOne reports whether the gateway has lived through it.
func (d *disk) commitOne(w write) bool {
	d.writesToGo--
	powerFails := d.writesToGo == 0
	if !powerFails || d.chance(0.5) {
		w.apply()
	}
	if powerFails {
		d.storm.crashGateway()
		return false
	}
	if w.done != nil {
		d.gateway.later(0, func() { w.done(nil) })
	}
	return true
}

// loseWrites is a crash.
func (d *disk) loseWrites() { d.queue, d.committing = nil, false }

func (d *disk) apply(b *dispatch.Batch) {
	for _, t := range b.Tasks {
		r := d.rows[t.Seq-1]
		d.say("disk", "%s/%s is %s, on %q, with %d attempts %s", r.ID, t.Name, t.State, t.Node, t.Attempts, t.Error)
		d.checks.taskSaved(r, t.Index, &t.Task)
		r.tasks[t.Index] = t.Task
	}
	for _, seq := range b.Running {
		d.rows[seq-1].State = api.Running
	}
	for _, seq := range b.Cancelling {
		d.rows[seq-1].Cancelling = true
	}
	for _, n := range b.Nodes {
		d.saveNode(n)
	}
	for _, removed := range b.Removed {
		d.nodes = slices.DeleteFunc(d.nodes, func(n store.Node) bool { return n.ID == removed.ID })
	}
	for _, debt := range b.SleepsOwed {
		d.sleepsOwed = slices.DeleteFunc(d.sleepsOwed, func(name string) bool { return name == debt.Node })
		if debt.Owed {
			d.sleepsOwed = append(d.sleepsOwed, debt.Node)
		}
	}
	if b.Checkpoint != nil {
		d.checkpoint = *b.Checkpoint
		d.uptimeS = max(d.uptimeS, b.UptimeS)
	}
}

func (d *disk) saveNode(n store.Node) {
	if old := d.node(n.Name); old != nil {
		*old = n
		return
	}
	d.nodes = append(d.nodes, n)
}

// node returns nil if none has joined under that name.
func (d *disk) node(name string) *store.Node {
	for i := range d.nodes {
		if d.nodes[i].Name == name {
			return &d.nodes[i]
		}
	}
	return nil
}

// add stores a new workflow, and gives it its Seq.
func (d *disk) add(w *dispatch.Workflow, askedAt float64) {
	w.Seq = int64(len(d.rows) + 1)
	r := &row{Workflow: w.Workflow, spec: w.Spec, tasks: slices.Clone(w.Tasks), files: map[int]content{}, askedAt: askedAt}
	for i, f := range w.Spec.Files {
		if f.Producer == workflow.NoTask {
			r.files[i] = content{bytes: int64(f.Bytes)}
		}
	}
	d.rows = append(d.rows, r)
	d.uptimeS = max(d.uptimeS, w.AdmittedUptimeS)
	d.checks.admitted(r)
}

func (d *disk) rowOf(id string) *row {
	return d.rows[slices.IndexFunc(d.rows, func(r *row) bool { return r.ID == id })]
}

// load reads a workflow back, as a gateway does.
func (r *row) load() (w *dispatch.Workflow, onGateway []bool) {
	w = &dispatch.Workflow{Workflow: r.Workflow, Spec: r.spec, Tasks: slices.Clone(r.tasks), Digest: digestOf(r.spec)}
	onGateway = make([]bool, len(r.spec.Files))
	for i := range onGateway {
		_, onGateway[i] = r.files[i]
	}
	return w, onGateway
}

// digestOf gives the runs of a schedule the same hash for their own file.
func digestOf(spec *workflow.Workflow) func(int) (string, error) {
	return func(int) (string, error) { return "own-" + spec.Name, nil }
}
