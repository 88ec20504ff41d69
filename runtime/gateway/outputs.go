package gateway

import (
	"archive/tar"
	"io"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

// Outputs returns a function that writes an ended workflow's final outputs as a tar
// archive: those of the tasks that succeeded.
func (g *Gateway) Outputs(id string) (func(io.Writer) error, error) {
	w, err := g.find(id)
	if err != nil {
		return nil, err
	}
	if !w.State.Ended() {
		return nil, refusal.Conflict.Errorf("workflow %s is still %s", id, w.State)
	}
	s, err := g.load(*w)
	if err != nil {
		return nil, err
	}
	results, err := s.results()
	return func(out io.Writer) error {
		archive := tar.NewWriter(out)
		for _, r := range results {
			if err := depot.Pack(archive, r); err != nil {
				return err
			}
		}
		return archive.Close()
	}, err
}

func (s *submission) results() ([]depot.Entry, error) {
	return s.Results(func(task int) bool { return s.tasks[task].State == api.Succeeded })
}
