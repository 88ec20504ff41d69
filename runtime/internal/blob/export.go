package blob

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Owner is whom files are given to. A nil one is this process's user.
type Owner struct{ UID, GID int }

// CopyOut writes entries, as tree.Merge lists them, into a folder that nobody else can reach yet.
// Where the file system can share blocks between two files, it does.
func (s *Store) CopyOut(entries []tree.Entry, dir string, owner *Owner) error {
	return s.layOut(entries, dir, owner, func(ref tree.Ref, path string) error { return s.copyFile(ref, path, owner) })
}

// LinkOut is CopyOut for files that nobody is to change. They are hard links where they can be.
func (s *Store) LinkOut(entries []tree.Entry, dir string) error {
	return s.layOut(entries, dir, nil, func(ref tree.Ref, path string) error {
		has, err := s.Has(ref.Blob)
		if err != nil || has && s.hardLink(ref, path) {
			return err
		}
		return s.copyFile(ref, path, nil)
	})
}

// layOut makes the folders and the links, and has makeFile make the rest. Every name is new, so it follows no link.
func (s *Store) layOut(entries []tree.Entry, dir string, owner *Owner, makeFile func(ref tree.Ref, path string) error) error {
	var folders []tree.Entry
	visit := func(e tree.Entry) error {
		path := filepath.Join(dir, e.Name)
		switch e.Ref.Kind {
		case tree.Folder:
			folders = append(folders, e)
			return os.Mkdir(path, 0o700)
		case tree.Link:
			if err := os.Symlink(e.Ref.Target, path); err != nil {
				return err
			}
			return setAttributes(path, e.Ref, owner)
		}
		return makeFile(e.Ref, path)
	}
	for _, e := range entries {
		if err := tree.Walk(s, e, visit); err != nil {
			return err
		}
	}
	// Filling a folder changes its time, and its mode may forbid that.
	for _, e := range slices.Backward(folders) {
		if err := setAttributes(filepath.Join(dir, e.Name), e.Ref, owner); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) copyFile(ref tree.Ref, path string, owner *Owner) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(s.WriteTo(f, ref.Blob), f.Close()); err != nil {
		return err
	}
	return setAttributes(path, ref, owner)
}

func setAttributes(path string, ref tree.Ref, owner *Owner) (err error) {
	if owner != nil {
		err = os.Lchown(path, owner.UID, owner.GID)
	}
	if err == nil && ref.Kind != tree.Link {
		err = os.Chmod(path, ref.Mode)
	}
	if err != nil || ref.ModTime == 0 {
		return err
	}
	at := unix.NsecToTimespec(ref.ModTime)
	return unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}

// canStandFor reports whether a blob's own file may take on a Ref's mode: the store must go on reading it.
func canStandFor(ref tree.Ref) bool { return ref.Size > 0 && ref.Mode&0o400 != 0 }

func looksLike(info fs.FileInfo, ref tree.Ref) bool {
	return info.Mode().Perm() == ref.Mode && info.ModTime().UnixNano() == ref.ModTime
}

// hardLink reports whether it could. All names of a file share its mode and its time.
func (s *Store) hardLink(ref tree.Ref, path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	home := s.home(ref.Hash)
	info, err := os.Lstat(home)
	if err != nil || !canStandFor(ref) || linkCount(info) > 1 && !looksLike(info, ref) {
		return false
	}
	return s.change(home, home, func() error {
		if err := setAttributes(home, ref, nil); err != nil {
			return err
		}
		return os.Link(home, path)
	}) == nil
}

func ownerOf(info fs.FileInfo) Owner {
	stat := info.Sys().(*syscall.Stat_t)
	return Owner{int(stat.Uid), int(stat.Gid)}
}
