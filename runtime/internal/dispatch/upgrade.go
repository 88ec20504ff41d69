package dispatch

import (
	"fmt"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// checkReading says why a workflow that an earlier release accepted cannot be trusted to do what its text says.
func (w *Workflow) checkReading() error {
	if w.Spec.Misread != "" {
		return fmt.Errorf("an earlier release accepted a text that YAML misreads; correct it, and submit or apply it again: %s", w.Spec.Misread)
	}
	for i := range w.Tasks {
		t := &w.Tasks[i]
		if w.Spec.Tasks[i].Restored && !t.Restored && (t.State == api.Running || t.State == api.Succeeded) {
			return fmt.Errorf(`an earlier release ran task %q without a part of its command that YAML dropped, such as a "!"; put that command in quotes, and submit it again`, t.Name)
		}
	}
	return nil
}

// identify learns the content of outputs that an earlier release has left on an agent, since their
// records do not name it. It calls then once it has asked, which is at once if there are none.
func (d *Dispatcher) identify(w *Workflow, files []int, on *node, then func()) {
	files = slices.DeleteFunc(slices.Clone(files), func(file int) bool { return !w.Files[file].IsZero() || w.Spec.Files[file].Producer == workflow.NoTask })
	if len(files) == 0 || on == nil || on.calls == nil {
		then()
		return
	}
	var asked []wire.OldOutput
	for _, file := range files {
		asked = append(asked, w.oldOutput(file))
	}
	on.calls.begin(wire.Request{Key: d.host.NewID(), Workflow: w.ID, Identify: asked}, func(response *wire.Response) {
		for i, ref := range response.Outputs[:min(len(files), len(response.Outputs))] {
			if !w.Ending && w.oldOutput(files[i]) == asked[i] {
				d.identified(w, files[i], ref)
			}
		}
		then()
	})
}

func (w *Workflow) oldOutput(file int) wire.OldOutput {
	task := w.Spec.Files[file].Producer
	return wire.OldOutput{Task: task, Place: slices.Index(w.Spec.Tasks[task].Outputs, file), Attempt: w.Tasks[task].Attempts}
}

func (d *Dispatcher) identified(w *Workflow, file int, ref tree.Ref) {
	task := w.Spec.Files[file].Producer
	if w.Tasks[task].State != api.Succeeded {
		return
	}
	w.Files[file] = ref
	var outputs []tree.Ref
	for _, i := range w.Spec.Tasks[task].Outputs {
		outputs = append(outputs, w.Files[i])
	}
	w.Tasks[task].Outputs = outputs
	d.saveTask(w, task)
}
