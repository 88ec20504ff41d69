package gateway

import (
	"archive/tar"
	"io"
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
	var final []int
	for i := range s.spec.Files {
		if s.isFinal(i) {
			final = append(final, i)
		}
	}
	return func(out io.Writer) error {
		archive := tar.NewWriter(out)
		for k, name := range s.names(final) {
			// One that was on its way from an agent when the workflow was cancelled is not here.
			if _, err := os.Lstat(s.stored(final[k])); err == nil && s.tasks[s.spec.Files[final[k]].Producer].State == api.Succeeded {
				if err := depot.Pack(archive, s.stored(final[k]), name); err != nil {
					return err
				}
			}
		}
		return archive.Close()
	}, nil
}
