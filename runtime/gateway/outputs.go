package gateway

import (
	"archive/tar"
	"io"
	"iter"
	"net/http"
	"os"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/depot"
)

// Outputs returns a function that writes an ended workflow's final outputs as a tar
// archive: those of the tasks that succeeded.
func (g *Gateway) Outputs(id string) (func(io.Writer) error, error) {
	w, err := g.find(id)
	if err != nil {
		return nil, err
	}
	if !w.State.Ended() {
		return nil, api.Errorf(http.StatusConflict, "workflow %s is still %s", id, w.State)
	}
	s, err := g.load(*w)
	if err != nil {
		return nil, err
	}
	return func(out io.Writer) error {
		archive := tar.NewWriter(out)
		for file, name := range s.finalOutputs() {
			if err := depot.Pack(archive, s.stored(file), name); err != nil {
				return err
			}
		}
		return archive.Close()
	}, nil
}

// finalOutputs yields those of an ended workflow, with their names. One that was on its way
// from an agent when the workflow was cancelled is not here.
func (s *submission) finalOutputs() iter.Seq2[int, string] {
	final := s.spec.FinalOutputs()
	return func(yield func(int, string) bool) {
		for k, name := range s.spec.Names(final, nil) {
			_, err := os.Lstat(s.stored(final[k]))
			if err == nil && s.tasks[s.spec.Files[final[k]].Producer].State == api.Succeeded && !yield(final[k], name) {
				return
			}
		}
	}
}
