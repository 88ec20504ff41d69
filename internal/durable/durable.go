// Package durable writes files so that they survive a loss of power.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Sync flushes one file's content, or one folder's list of names.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// SyncTree flushes a file, or a folder and all that it holds: each name after what it names.
func SyncTree(root string) error {
	var paths []string
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type() != fs.ModeSymlink { // a link is flushed with its folder
			paths = append(paths, path)
		}
		return err
	})
	for _, path := range slices.Backward(paths) {
		if err == nil {
			err = Sync(path)
		}
	}
	return err
}

// WriteFile replaces a file whole, or not at all.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	return Replace(path, perm, writing(data))
}

// Replace is WriteFile for content that write gives, or refuses. Calls for one path
// must take turns: they share a temporary file, so that crashes leave no more than one.
func Replace(path string, perm fs.FileMode, write func(*os.File) error) error {
	if err := stage(path, perm, write); err != nil {
		return err
	}
	if err := os.Rename(stagedPath(path), path); err != nil {
		return errors.Join(err, os.Remove(stagedPath(path)))
	}
	return Sync(filepath.Dir(path))
}

// File is a name within a folder, and its content.
type File struct {
	Name string
	Data []byte
}

// WriteFiles replaces several files of a folder, in order, once all of them are on the disk.
// So a full disk changes none. A crash can still fall between two of them.
func WriteFiles(dir string, files []File, perm fs.FileMode) error {
	for _, f := range files {
		path := filepath.Join(dir, f.Name)
		if err := stage(path, perm, writing(f.Data)); err != nil {
			return err
		}
		defer os.Remove(stagedPath(path)) // it is still there only after a failure
	}
	for _, f := range files {
		path := filepath.Join(dir, f.Name)
		if err := os.Rename(stagedPath(path), path); err != nil {
			return err
		}
	}
	return Sync(dir)
}

func writing(data []byte) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}
}

func stagedPath(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial")
}

// stage writes and flushes what is to replace a file, or leaves nothing.
func stage(path string, perm fs.FileMode, write func(*os.File) error) error {
	f, err := os.OpenFile(stagedPath(path), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(f), f.Chmod(perm), f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

// Create opens a private file, and makes its folder first if it is to be created.
func Create(path string, flags int) (*os.File, error) {
	if flags&os.O_CREATE != 0 {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, flags, 0o600)
}

// RemoveAll removes a folder that a task has used, even if it made parts read-only.
// What cannot be removed now is tried again at the next start.
func RemoveAll(dir string) {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
