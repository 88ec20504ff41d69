package outdir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"time"
)

// folders keeps the folders within a root open to writing while a delivery lasts, and then gives each
// the mode that it is to have. It never takes a link for a folder.
type folders struct {
	root    *os.Root
	entered map[string]attributes
}

// attributes are what a folder is left with.
type attributes struct {
	mode    fs.FileMode
	setMode bool
	modTime time.Time // zero leaves it
}

const ownerAll = 0o700

// enter reports whether a path is a folder, and one that no link leads to.
func (f *folders) enter(name string) bool {
	_, isEntered := f.entered[name]
	if isEntered || name == "." {
		return true
	}
	if !f.enter(path.Dir(name)) {
		return false
	}
	info, err := f.root.Lstat(name)
	if err != nil || !info.IsDir() {
		return false
	}
	isLocked := info.Mode()&ownerAll != ownerAll
	unlocked := isLocked && f.root.Chmod(name, info.Mode()|ownerAll) == nil // or else a write says why it fails
	f.entered[name] = attributes{mode: info.Mode(), setMode: unlocked}
	return true
}

// leaveWith sets what a folder that has been entered is to be left with.
func (f *folders) leaveWith(name string, mode fs.FileMode, modTime time.Time) {
	inherited := f.entered[name].mode & fs.ModeSetgid // a shared folder passes its group on
	f.entered[name] = attributes{mode | inherited, true, modTime}
}

// removeIfEmpty reports whether it has removed a folder.
func (f *folders) removeIfEmpty(name string) bool {
	if name == "." || !f.enter(name) || f.root.Remove(name) != nil {
		return false
	}
	delete(f.entered, name)
	return true
}

// move renames anything. A folder can be moved only while it can be written.
func (f *folders) move(from, to string) error {
	isFolder := f.enter(from)
	if err := f.root.Rename(from, to); err != nil || !isFolder {
		return err
	}
	moved := map[string]bool{from: true}
	for _, name := range deepestFirst(f.entered) {
		if isWithin(name, moved) {
			f.entered[to+name[len(from):]] = f.entered[name]
			delete(f.entered, name)
		}
	}
	return nil
}

// leave comes last, since filling a folder changes its time, and its mode may forbid that.
func (f *folders) leave() (err error) {
	for _, name := range deepestFirst(f.entered) {
		left := f.entered[name]
		if !left.modTime.IsZero() {
			err = errors.Join(err, unlessUnsupported(f.root.Chtimes(name, left.modTime, left.modTime)))
		}
		if left.setMode {
			err = errors.Join(err, unlessUnsupported(f.root.Chmod(name, left.mode)))
		}
	}
	return err
}

func isWithin(name string, names map[string]bool) bool {
	for ; name != "."; name = path.Dir(name) {
		if names[name] {
			return true
		}
	}
	return false
}
