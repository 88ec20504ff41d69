package outdir

import (
	"path/filepath"
	"slices"
	"strings"
)

// Run describes the run that an archive is of. The archive alone does not name the tasks that left nothing.
type Run struct {
	Workflow string
	Tasks    []string // a copy is GROUP/ITEM
}

// part is a task or an output of a workflow.
type part struct{ workflow, task, output string }

// partsOf returns those that a label names, if it has the usual form.
func partsOf(label escaped) []part {
	fields := strings.SplitN(string(label), "\t", 3)
	if len(fields) < 3 {
		return nil
	}
	return []part{{workflow: fields[0], task: fields[1]}, {workflow: fields[0], output: fields[2]}}
}

func (r Run) parts(labels []escaped) map[part]bool {
	parts := map[part]bool{}
	for _, task := range r.Tasks {
		parts[part{workflow: r.Workflow, task: task}] = true
		for i := range task {
			if task[i] == '/' {
				parts[part{workflow: r.Workflow, task: task[:i]}] = true
			}
		}
	}
	for _, label := range labels {
		for _, p := range partsOf(label) {
			parts[p] = true
		}
	}
	return parts
}

// supersede notes a run with the outputs that it brings, and returns those of the earlier runs of its workflow. A name
// is too little to go by, as it is often just that of a file: an earlier run must also share a task or an output.
func (m *manifest) supersede(run Run, labels []escaped) (earlier map[escaped]bool) {
	parts := run.parts(labels)
	isShared := func(label escaped) bool {
		return slices.ContainsFunc(partsOf(label), func(p part) bool { return parts[p] })
	}
	earlier = map[escaped]bool{}
	var kept [][]escaped
	for _, outputs := range m.Runs {
		if !slices.ContainsFunc(outputs, isShared) {
			kept = append(kept, outputs)
			continue
		}
		for _, label := range outputs {
			earlier[label] = true
		}
	}
	labels = slices.DeleteFunc(slices.Clone(labels), func(label escaped) bool { return partsOf(label) == nil })
	if len(labels) > 0 {
		kept = append(kept, labels)
	}
	m.Runs = kept
	return earlier
}

// retire moves a result that nothing replaces out of the way. It is not deleted, as it may be the last good one.
func (d *delivery) retire(name string) error {
	d.Earlier = filepath.Join(d.dir, d.earlier)
	return d.moveInto(d.earlier, name)
}
