package gateway

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// submission is a workflow that has not ended. The gateway's lock guards what changes.
type submission struct {
	store.Workflow
	*layout
	params    []string
	textBytes int
	tasks     []store.Task
	run       *sched.Workflow  // nil while it is being stored
	attempts  map[int]*attempt // by task
	files     []copies
	digests   map[int]func() (string, error) // of its own files
	placing   sync.Mutex                     // held while a file on the gateway is replaced
	ending    bool
	ctx       context.Context // ends its attempts
	stop      context.CancelCauseFunc
	done      chan struct{} // closed when its end has been committed
	dirSaved  atomic.Bool   // the name of its folder is on the disk
}

func (g *Gateway) newSubmission(w store.Workflow, spec *workflow.Workflow, d store.Definition) *submission {
	s := &submission{
		Workflow: w, layout: newLayout(spec, g.folder.workflow(w.ID)), params: d.Params, textBytes: len(d.Text), done: make(chan struct{}),
		attempts: map[int]*attempt{}, files: make([]copies, len(spec.Files)), digests: map[int]func() (string, error){},
	}
	for i := range spec.Files {
		if spec.Files[i].Producer == workflow.NoTask {
			s.files[i].places, s.digests[i] = []*node{nil}, sync.OnceValues(func() (string, error) { return depot.Digest(s.stored(i)) })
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
	return w, nil
}

// checkParams matches NAME=value pairs with the parameters that a workflow declares.
func checkParams(w *workflow.Workflow, given []string) error {
	set := map[string]bool{}
	for _, pair := range given {
		name, _, hasValue := strings.Cut(pair, "=")
		switch {
		case !hasValue || strings.ContainsRune(pair, 0):
			return api.Errorf(http.StatusBadRequest, "parameter %q: write it as NAME=value, with no NUL character", name)
		case set[name]:
			return api.Errorf(http.StatusBadRequest, "parameter %s is given twice", name)
		case !slices.ContainsFunc(w.Params, func(v workflow.Variable) bool { return v.Name == name }):
			return api.Errorf(http.StatusBadRequest, "%s: it has no parameter %q; declare it under params", w.Source, name)
		}
		set[name] = true
	}
	for _, p := range w.Params {
		if p.Required && !set[p.Name] {
			return api.Errorf(http.StatusBadRequest, "%s: parameter %s has no default, so it must be given", w.Source, p.Name)
		}
	}
	return nil
}

// layout says where a workflow's files are kept. They are numbered, not named, so
// that nothing a user writes becomes a path in the data folder.
type layout struct {
	spec    *workflow.Workflow
	dir     string
	ordinal []int // of each file, among those of its producer
}

func newLayout(spec *workflow.Workflow, dir string) *layout {
	l := &layout{spec, dir, make([]int, len(spec.Files))}
	counts := make([]int, len(spec.Tasks)+1)
	for i, f := range spec.Files {
		l.ordinal[i] = counts[f.Producer+1]
		counts[f.Producer+1]++
	}
	return l
}

func (l *layout) stored(file int) string {
	if p := l.spec.Files[file].Producer; p != workflow.NoTask {
		return filepath.Join(l.dir, fmt.Sprintf("out.%d.%d", p, l.ordinal[file]))
	}
	return filepath.Join(l.dir, fmt.Sprintf("own.%d", l.ordinal[file]))
}

var folderName = strings.NewReplacer("%", "%25", "/", "%2F")

// names gives some files their names in one folder. Outputs that would share a name
// go under their producers' names.
func (l *layout) names(files []int) []string {
	uses := make(map[string]int, len(files))
	for _, i := range files {
		uses[l.spec.Files[i].Name]++
	}
	names := make([]string, len(files))
	for k, i := range files {
		f := &l.spec.Files[i]
		if names[k] = f.Name; uses[f.Name] > 1 && f.Producer != workflow.NoTask {
			parent := folderName.Replace(l.spec.Tasks[f.Producer].Name)
			if parent == "." || parent == ".." {
				parent = strings.ReplaceAll(parent, ".", "%2E")
			}
			names[k] = path.Join(parent, f.Name)
		}
	}
	return names
}

// isFinal reports whether a file is an output that no task reads.
func (l *layout) isFinal(file int) bool {
	f := &l.spec.Files[file]
	return f.Producer != workflow.NoTask && f.Readers == 0
}
