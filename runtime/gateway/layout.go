package gateway

import (
	"fmt"
	"path/filepath"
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

// arriving is the folder of files that are on their way to the gateway.
func (l *layout) arriving() string { return filepath.Join(l.dir, "arriving") }

// digest remembers the hash of one of a workflow's own files. A schedule's runs share it, each with a link of its own.
type digest struct {
	mu  sync.Mutex
	sum string
}

func (d *digest) of(path string) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sum == "" {
		sum, err := depot.Digest(path)
		if err != nil {
			return "", err
		}
		d.sum = sum
	}
	return d.sum, nil
}

func (l *layout) isFinal(file int) bool { return l.spec.Files[file].IsFinal() }
