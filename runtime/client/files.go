package client

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/verge-runtime/verge/core/workflow"
)

// OwnFiles lists the files to send with a workflow: those that it names, and those
// within the folders that it names. They lie beside the workflow's file.
func OwnFiles(w *workflow.Workflow) (names []string, err error) {
	dir := os.DirFS(filepath.Dir(w.Source))
	for _, f := range w.Files {
		if f.Producer != workflow.NoTask {
			continue
		}
		before := len(names)
		err := fs.WalkDir(dir, f.Name, func(name string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			if info, err := fs.Stat(dir, name); err != nil || !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a file", name)
			}
			names = append(names, name)
			return nil
		})
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("there is no %s beside the workflow's file", f.Name)
		} else if err == nil && len(names) == before {
			err = fmt.Errorf("the folder %s holds no file", f.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: files: %w", w.Source, err)
		}
	}
	return names, nil
}

// Extract unpacks an archive of outputs into a folder, which it makes only if there
// is something to put in it, and returns the files' paths. Nothing is written outside it.
func Extract(archive io.Reader, dir string) (paths []string, err error) {
	var root *os.Root
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return paths, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the outputs: %w", err)
		}
		if root == nil {
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return nil, err
			}
			if root, err = os.OpenRoot(dir); err != nil {
				return nil, err
			}
			defer root.Close()
		}
		if header.Typeflag == tar.TypeDir {
			err = root.MkdirAll(header.Name, 0o755)
		} else {
			err, paths = extractFile(root, header, entries), append(paths, filepath.Join(dir, header.Name))
		}
		if err != nil {
			return nil, fmt.Errorf("writing to %s: %w", dir, err)
		}
	}
}

// extractFile replaces a file only once all of the new one is there.
func extractFile(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o755); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(header.Name), ".verge-partial")
	f, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close()); err == nil {
		err = root.Rename(partial, header.Name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	return nil
}
