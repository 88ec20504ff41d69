package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/runtime/internal/layout"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// submission is a workflow that has not ended. The gateway's lock guards what changes.
type submission struct {
	store.Workflow
	*layout.Layout
	definition          store.Definition // without its text, once that is stored
	textBytes           int
	tasks               []store.Task
	run                 *sched.Workflow  // nil while it is being stored
	attempts            map[int]*attempt // by task
	files               []copies
	onDisk              []bool // by file, when it was read from the record
	ordinals            []int
	readFrom            func(span time.Duration) time.Time
	placing             sync.Mutex // held while a file on the gateway is replaced
	timers              []*time.Timer
	expiresS, expiresAt float64
	expiring, toldLate  bool
	ending              bool
	ctx                 context.Context // ends its attempts
	stop                context.CancelCauseFunc
	done                chan struct{} // closed when its end has been committed
}

func (g *Gateway) newSubmission(w store.Workflow, spec *workflow.Workflow, d store.Definition) *submission {
	s := &submission{
		Workflow: w, Layout: layout.New(spec, g.folder.workflow(w.ID)), definition: d, textBytes: len(d.Text), done: make(chan struct{}),
		attempts: map[int]*attempt{}, files: make([]copies, len(spec.Files)), ordinals: spec.Ordinals(),
	}
	s.Volatile = g.config.Volatile
	s.readFrom = func(span time.Duration) time.Time { return s.dueAt().Add(-span) }
	for i := range spec.Files {
		if spec.Files[i].Producer == workflow.NoTask {
			s.files[i].places = []*node{nil}
		}
	}
	return s
}

// Parse reads the one workflow of a submission, and checks that it can be run.
func Parse(source string, text []byte) (*workflow.Workflow, error) {
	all, err := formats.ParseWorkflows(source, text)
	if err != nil {
		return nil, err
	}
	if len(all) > 1 {
		return nil, fmt.Errorf("%s: it holds %d workflows; run or submit one at a time", source, len(all))
	}
	w := all[0]
	if i := slices.IndexFunc(w.Tasks, func(t workflow.Task) bool { return strings.TrimSpace(t.Run) == "" }); i >= 0 {
		return nil, w.Errorf(i, "it has no run command, so the workflow can only be simulated")
	}
	return w, w.CheckOutputs()
}

// checkParams matches NAME=value pairs with the parameters that a workflow declares.
func checkParams(w *workflow.Workflow, given []string) error {
	set := map[string]bool{}
	for _, pair := range given {
		name, _, hasValue := strings.Cut(pair, "=")
		switch {
		case !hasValue || strings.ContainsRune(pair, 0):
			return refusal.Invalid.Errorf("parameter %q: write it as NAME=value, with no NUL character", name)
		case set[name]:
			return refusal.Invalid.Errorf("parameter %s is given twice", name)
		case !slices.ContainsFunc(w.Params, func(v workflow.Variable) bool { return v.Name == name }):
			return refusal.Invalid.Errorf("%s: it has no parameter %q; declare it under params", w.Source, name)
		}
		set[name] = true
	}
	for _, p := range w.Params {
		if p.Required && !set[p.Name] {
			return refusal.Invalid.Errorf("%s: parameter %s has no default, so it must be given", w.Source, p.Name)
		}
	}
	return nil
}
