// Package pegasus reads the abstract workflows of Pegasus: DAX 2 and 3, which are XML, and
// the YAML of Pegasus 5.
package pegasus

import (
	"fmt"
	"strings"

	"github.com/verge-runtime/verge/formats/internal/imported"
	"github.com/verge-runtime/verge/formats/units"
)

// signed lets an amount be negative, as those from the Pegasus workflow generator can be.
func signed(parse func(string) (float64, error), text string) (*float64, error) {
	magnitude, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	amount, err := parse(magnitude)
	if negative && amount > 0 {
		amount = -amount
	}
	return &amount, err
}

// use adds a file to a task's inputs or outputs.
func use(t *imported.Task, u imported.Use, link string) error {
	switch link = strings.ToLower(strings.TrimSpace(link)); {
	case u.Name == "":
		return fmt.Errorf("job %q uses a file that has no name", t.Name)
	case link == "input":
		t.Inputs = append(t.Inputs, u)
	case link == "inout":
		t.Inputs, t.Outputs = append(t.Inputs, u), append(t.Outputs, u)
	case link == "output" || link == "checkpoint":
		t.Outputs = append(t.Outputs, u)
	case link != "none" && link != "":
		return fmt.Errorf("file %q: %q is not one of input, output, inout, checkpoint, none", u.Name, link)
	}
	return nil
}

// applyProfile takes the settings that say what a job needs. HTCondor's may be expressions,
// and so count only where they are plain amounts.
func applyProfile(t *imported.Task, namespace, key, value string) (err error) {
	switch name := strings.ToLower(namespace + "." + key); name {
	case "pegasus.runtime":
		t.RuntimeS, err = signed(units.Seconds, value)
	case "pegasus.cores":
		t.Cores, err = signed(units.Number, value)
	case "pegasus.memory":
		t.MemoryBytes, err = memoryBytes(value)
	case "condor.request_cpus":
		if cores, err := units.Number(value); err == nil && t.Cores == nil {
			t.Cores = &cores
		}
	case "condor.request_memory":
		if bytes, err := memoryBytes(value); err == nil && t.MemoryBytes == 0 {
			t.MemoryBytes = bytes
		}
	}
	if err != nil {
		return fmt.Errorf("job %q: profile %s: %w", t.Name, key, err)
	}
	return nil
}

// memoryBytes takes a bare number as mebibytes.
func memoryBytes(text string) (float64, error) {
	if mebibytes, err := units.Number(text); err == nil {
		return mebibytes * (1 << 20), nil
	}
	return units.Bytes(text)
}

// edge is a dependency, which these formats list apart from the jobs.
type edge struct {
	parent, child string
	line          int
}

func addEdges(w *imported.Workflow, edges []edge) error {
	index := make(map[string]int, len(w.Tasks))
	for i := range w.Tasks {
		index[w.Tasks[i].Name] = i
	}
	for _, e := range edges {
		for _, id := range [...]string{e.parent, e.child} {
			if _, known := index[id]; !known {
				return fmt.Errorf("%s:%d: a dependency names %q, which is the id of no job", w.Source, e.line, id)
			}
		}
		child := &w.Tasks[index[e.child]]
		child.Parents = append(child.Parents, e.parent)
	}
	return nil
}
