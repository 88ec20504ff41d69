package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/internal/durable"
)

// stage copies the inputs into a new folder. They are copies, not links, so that a task
// which changes one cannot spoil its siblings'.
func stage(dir string, inputs []File) (total int64, err error) {
	for _, in := range inputs {
		bytes, err := stageOne(in, filepath.Join(dir, in.Name))
		if taken, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
			return 0, fmt.Errorf("two of its inputs are named %q; list the one that it needs under inputs, or rename one", strings.TrimPrefix(taken.Path, dir+"/"))
		}
		if err != nil {
			return 0, fmt.Errorf("copying input %q: %w", in.Name, err)
		}
		total += bytes
	}
	return total, nil
}

func stageOne(in File, to string) (int64, error) {
	if !filepath.IsLocal(in.Name) {
		return 0, errors.New("it is not a path inside the task's folder")
	}
	store, err := os.OpenRoot(filepath.Dir(in.Stored))
	if err != nil {
		return 0, err
	}
	defer store.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return 0, err
	}
	return copyTree(store, filepath.Base(in.Stored), to, nil, 0)
}

// collect takes the outputs out of a folder that the task controlled. Every path is
// opened through an os.Root, so that no link can lead outside it.
func (r *Runner) collect(dir string, outputs []File, inputs stamps) error {
	if len(outputs) == 0 {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	outputs, err = resolvePatterns(root, outputs, inputs)
	if err != nil {
		return err
	}
	for _, out := range outputs {
		if _, err := root.Lstat(out.Name); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("it did not write its output %q", out.Name)
		}
	}
	// Links are copied before anything moves, as they may point at other outputs.
	var movable []File
	for _, out := range outputs {
		durable.RemoveAll(out.Stored) // left by an attempt that was interrupted
		if err := os.MkdirAll(filepath.Dir(out.Stored), 0o755); err != nil {
			return err
		}
		if info, err := root.Lstat(out.Name); err == nil && r.plain(info) {
			movable = append(movable, out)
			continue
		}
		if _, err := copyTree(root, out.Name, out.Stored, r.User, 0); err != nil {
			return fmt.Errorf("keeping output %q: %w", out.Name, err)
		}
	}
	for _, out := range movable {
		if err := r.move(root, out); err != nil {
			return fmt.Errorf("keeping output %q: %w", out.Name, err)
		}
	}
	return nil
}

// plain reports whether a file is the task's own, with no other name.
func (r *Runner) plain(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 1 && r.User.owns(info)
}

func (r *Runner) move(root *os.Root, out File) error {
	parent, err := root.OpenFile(filepath.Dir(out.Name), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer parent.Close()
	err = unix.Renameat(int(parent.Fd()), filepath.Base(out.Name), unix.AT_FDCWD, out.Stored)
	if errors.Is(err, syscall.EXDEV) {
		_, err = copyTree(root, out.Name, out.Stored, r.User, 0)
		return err
	}
	if err != nil {
		return err
	}
	// Only now is it out of every task's reach, so only now can it be trusted.
	info, err := os.Lstat(out.Stored)
	if err != nil || !r.plain(info) {
		durable.RemoveAll(out.Stored)
		return errors.New("it was replaced while it was being kept")
	}
	return os.Chmod(out.Stored, keptMode(info))
}

// keptMode keeps only whether a file is a program.
func keptMode(info fs.FileInfo) fs.FileMode { return 0o644 | info.Mode()&0o111 }

// copyTree copies a file or a folder, following links within the root. If owner is
// set, the files must be that user's.
func copyTree(root *os.Root, name, to string, owner *User, depth int) (total int64, err error) {
	const maxDepth = 32
	from, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not block
	if err != nil {
		return 0, err
	}
	defer from.Close()
	info, err := from.Stat()
	switch {
	case err != nil:
		return 0, err
	case !owner.owns(info):
		return 0, fmt.Errorf("%s belongs to another user", name)
	case info.Mode().IsRegular():
		f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, keptMode(info))
		if err != nil {
			return 0, err
		}
		total, err = io.Copy(f, from)
		return total, errors.Join(err, f.Close())
	case !info.IsDir():
		return 0, fmt.Errorf("%s is neither a file nor a folder", name)
	case depth > maxDepth:
		return 0, fmt.Errorf("folders nest more than %d deep", maxDepth)
	}
	entries, err := from.Readdirnames(0)
	if err := errors.Join(err, os.MkdirAll(to, 0o755)); err != nil {
		return 0, err
	}
	for _, entry := range entries {
		bytes, err := copyTree(root, filepath.Join(name, entry), filepath.Join(to, entry), owner, depth+1)
		total += bytes
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// Size returns the bytes in a file, or in all the files of a folder.
func Size(path string) (total int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
