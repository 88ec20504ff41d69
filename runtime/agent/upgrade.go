package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// An earlier release kept files outside the blob store. They are linked into it, so nothing is copied.

// upgradeCache takes over the old cache, so that a model need not cross the link again.
func (f *files) upgradeCache(dir string) {
	entries, _ := os.ReadDir(dir) // there is none, as a rule
	hold := f.blobs.Hold()
	defer hold.Release()
	for _, e := range entries {
		if ref, err := hold.ImportPath(filepath.Join(dir, e.Name()), blob.HardLink); err == nil {
			f.cache.use(ref)
		}
	}
	durable.RemoveAll(dir)
}

// identify gives the zero Ref for an output that is not here.
func (f *files) identify(workflow string, old wire.OldOutput) tree.Ref {
	path := filepath.Join(f.folder(workflow), fmt.Sprintf("out.%d.%d.%d", old.Task, old.Place, old.Attempt))
	ref, err := f.of(workflow).hold.ImportPath(path, blob.HardLink)
	if err == nil {
		f.expect(workflow, wire.Content{Ref: ref}) // the old file stays until its workflow ends
	}
	return ref
}

func (f *files) identifyAll(r *wire.Request) *wire.Response {
	response := &wire.Response{}
	for _, old := range r.Identify {
		response.Outputs = append(response.Outputs, f.identify(r.Workflow, old))
	}
	return response
}

// oldOutputsOf finds those of an attempt whose record does not name them.
func (f *files) oldOutputsOf(r *wire.Request) (outputs []tree.Ref) {
	var old wire.OldOutput
	if _, err := fmt.Sscanf(strings.TrimPrefix(r.Key, r.Workflow), ".%d.%d.", &old.Task, &old.Attempt); err != nil {
		return nil
	}
	for ; ; old.Place++ {
		ref := f.identify(r.Workflow, old)
		if ref.IsZero() {
			return outputs
		}
		outputs = append(outputs, ref)
	}
}
