package gateway

import (
	"archive/tar"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"

	"github.com/verge-runtime/verge/runtime/api"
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
			if s.tasks[s.spec.Files[final[k]].Producer].State == api.Succeeded {
				if err := addTree(archive, s.stored(final[k]), name); err != nil {
					return err
				}
			}
		}
		return archive.Close()
	}, nil
}

func addTree(archive *tar.Writer, stored, name string) error {
	return filepath.WalkDir(stored, func(at string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		f, err := os.Open(at)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(name, at[len(stored):]), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
		if info.IsDir() {
			header.Typeflag = tar.TypeDir
			return archive.WriteHeader(header)
		}
		header.Size = info.Size()
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = io.Copy(archive, f)
		return err
	})
}
