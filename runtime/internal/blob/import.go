package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Take is a way to get a file into the store without copying it. It gives the file the name to, on the
// store's file system, and reports whether it has. If not, the file is copied.
type Take func(source tree.Source, to string) bool

// Copy leaves each file as it is.
func Copy(tree.Source, string) bool { return false }

// Move takes files away, unless they have another name through which they could change.
func Move(source tree.Source, to string) bool {
	return linkCount(source.Info) == 1 && inParent(source, func(parent int, name string) error { return unix.Renameat(parent, name, unix.AT_FDCWD, to) })
}

// HardLink is for files that are Verge's own, and must stay where they are for now.
func HardLink(source tree.Source, to string) bool {
	return inParent(source, func(parent int, name string) error { return unix.Linkat(parent, name, unix.AT_FDCWD, to, 0) })
}

func linkCount(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }

// inParent acts on a file's own name, and never on a link to it.
func inParent(source tree.Source, act func(parent int, name string) error) bool {
	info, err := source.Root.Lstat(source.Name)
	if err != nil || !os.SameFile(info, source.Info) {
		return false
	}
	parent, err := source.Root.OpenFile(path.Dir(source.Name), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer parent.Close()
	return act(int(parent.Fd()), path.Base(source.Name)) == nil
}

// Import stores what the store lacks of some Refs that a scan has read, and holds them. They are on the
// disk after the next Flush.
func (h *Hold) Import(scan *tree.Scan, take Take, refs ...tree.Ref) error {
	h.Add(refs...)
	pieces := h.store.Hold() // a folder holds nothing until its listing is there
	defer pieces.Release()
	var toTake []tree.Blob
	seen := map[tree.Hash]bool{}
	visit := func(e tree.Entry) error {
		b := e.Ref.Blob
		if seen[b.Hash] && e.Ref.Kind != tree.Folder {
			return nil
		}
		seen[b.Hash] = true
		has, err := h.store.Has(b)
		switch {
		case has || err != nil:
			return err
		case e.Ref.Kind == tree.Folder:
			return pieces.PutAs(b, bytes.NewReader(scan.Listings[b.Hash]))
		case isOwnName(scan.Sources[b.Hash]):
			toTake = append(toTake, b) // last, as others may be links to it
			return nil
		}
		return pieces.importFile(scan.Sources[b.Hash], b, Copy)
	}
	for _, ref := range refs {
		if err := tree.Walk(scan, tree.Entry{Ref: ref}, visit); err != nil {
			return err
		}
	}
	for _, b := range toTake {
		if err := pieces.importFile(scan.Sources[b.Hash], b, take); err != nil {
			return err
		}
	}
	return nil
}

// ImportPath is Import for one file or folder of this machine.
func (h *Hold) ImportPath(name string, take Take) (tree.Ref, error) {
	var scan tree.Scan
	ref, root, err := scan.AddPath(name)
	if err != nil {
		return tree.Ref{}, err
	}
	defer root.Close()
	if err := h.Import(&scan, take, ref); err != nil {
		return tree.Ref{}, err
	}
	return ref, nil
}

func isOwnName(source tree.Source) bool {
	info, err := source.Root.Lstat(source.Name)
	return err == nil && info.Mode().IsRegular()
}

func (h *Hold) importFile(source tree.Source, b tree.Blob, take Take) error {
	changed := fmt.Errorf("%s changed while it was being read", source.Name)
	temporary := h.store.temporary()
	if !take(source, temporary) {
		f, err := source.Open()
		if err != nil {
			return err
		}
		defer f.Close()
		err = h.PutAs(b, f)
		if errors.Is(err, ErrMismatch) {
			return changed
		}
		return err
	}
	// Only now is it out of others' reach, so only now can it be trusted.
	info, err := os.Lstat(temporary)
	if err != nil || !info.Mode().IsRegular() || info.Size() != b.Size || !info.ModTime().Equal(source.Info.ModTime()) {
		return errors.Join(changed, os.Remove(temporary))
	}
	return h.store.install(temporary, b)
}
