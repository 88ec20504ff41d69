package gateway

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/depot"
)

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

// digest returns a function that reads one of the workflow's own files once.
func (l *layout) digest(file int) func() (string, error) {
	return sync.OnceValues(func() (string, error) { return depot.Digest(l.stored(file)) })
}

var escapes = strings.NewReplacer("%", "%25", "/", "%2F")

func folderName(name string) string {
	if name == "." || name == ".." {
		return strings.ReplaceAll(name, ".", "%2E")
	}
	return escapes.Replace(name)
}

// names gives some files their names in one folder: that of a reader, or with nil of the
// final outputs. Outputs that would share a name go under their producers' names, and
// those that are gathered from copies always go under TASK/ITEM.
func (l *layout) names(files []int, reader *workflow.Task) []string {
	gathered := func(f *workflow.File) bool {
		return f.Producer != workflow.NoTask && l.spec.Tasks[f.Producer].Group != "" && (reader == nil || reader.Origin != l.spec.Tasks[f.Producer].Origin)
	}
	uses := make(map[string]int, len(files))
	for _, i := range files {
		if f := &l.spec.Files[i]; !gathered(f) {
			uses[f.Name]++
		}
	}
	names := make([]string, len(files))
	for k, i := range files {
		f := &l.spec.Files[i]
		if names[k] = f.Name; gathered(f) {
			names[k] = path.Join(folderName(l.spec.Tasks[f.Producer].Group), folderName(l.spec.Tasks[f.Producer].Item), f.Name)
		} else if uses[f.Name] > 1 && f.Producer != workflow.NoTask {
			names[k] = path.Join(folderName(cmp.Or(l.spec.Tasks[f.Producer].Group, l.spec.Tasks[f.Producer].Name)), f.Name)
		}
	}
	return names
}

// isFinal reports whether a file is an output that no task reads.
func (l *layout) isFinal(file int) bool {
	f := &l.spec.Files[file]
	return f.Producer != workflow.NoTask && f.Readers == 0
}
