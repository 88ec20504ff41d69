package gateway

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/layout"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// submission is a workflow with its files. Once it has been dispatched, the loop's lock guards its record.
type submission struct {
	*dispatch.Workflow
	files      *layout.Layout
	definition store.Definition // without its text, once that is stored
	textBytes  int
	placing    sync.Mutex    // held while a file on the gateway is replaced
	done       chan struct{} // closed when its end has been committed
}

func newSubmission(f *folder, w store.Workflow, spec *workflow.Workflow, d store.Definition) *submission {
	files := layout.New(spec, f.workflow(w.ID))
	files.Volatile = f.volatile
	return &submission{
		Workflow: &dispatch.Workflow{Workflow: w, Spec: spec, Params: d.Params, Digest: files.Digest},
		files:    files, definition: d, textBytes: len(d.Text), done: make(chan struct{}),
	}
}

// loadSubmission reads a stored workflow.
func loadSubmission(record *store.Store, f *folder, w store.Workflow) (*submission, error) {
	definition, err := record.Definition(w.Seq)
	if err != nil {
		return nil, err
	}
	written, err := formats.ParseStoredWorkflow("workflow "+w.ID, definition.Text)
	if err != nil {
		return nil, err
	}
	written.Name = w.Name
	spec, err := written.Expand(definition.Nodes, workflow.MaxTasks)
	if err != nil {
		return nil, err
	}
	s := newSubmission(f, w, spec, definition)
	s.definition.Text = nil
	s.Tasks, err = record.Tasks(w.Seq)
	if err == nil && len(s.Tasks) != len(spec.Tasks) {
		err = fmt.Errorf("the database holds %d of its %d tasks", len(s.Tasks), len(spec.Tasks))
	}
	return s, err
}

// onDisk says of each file whether the gateway has it.
func (s *submission) onDisk() []bool {
	has := make([]bool, len(s.Spec.Files))
	for i := range has {
		has[i] = s.files.Has(i)
	}
	return has
}

func (s *submission) stored(files []dispatch.File) (stored []runner.File) {
	for _, f := range files {
		stored = append(stored, runner.File{Name: f.Name, Stored: s.files.Stored(f.Index), Pattern: f.Pattern})
	}
	return stored
}

func (s *submission) results() ([]depot.Entry, error) {
	return s.files.Results(func(task int) bool { return s.Tasks[task].State == api.Succeeded })
}

func (s *submission) useMeasuredSizes() {
	sizes := s.definition.Sizes
	for i := range s.Spec.Files {
		switch f := &s.Spec.Files[i]; {
		case f.Producer != workflow.NoTask:
		case len(sizes) > 0:
			f.Bytes = float64(sizes[0])
			sizes = sizes[1:]
		default: // it was stored before sizes were
			f.Bytes = cmp.Or(float64(runner.Size(s.files.Stored(i))), f.Bytes)
		}
	}
	for i := range s.Tasks {
		for k, bytes := range s.Tasks[i].OutputBytes {
			s.Spec.Files[s.Spec.Tasks[i].Outputs[k]].Bytes = float64(bytes)
		}
	}
}
