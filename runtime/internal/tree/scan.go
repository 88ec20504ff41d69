package tree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Scan reads files into Refs, and remembers where each one's content is. Its zero value is ready for use.
type Scan struct {
	// Accept, if set, may refuse any file or folder.
	Accept func(name string, info fs.FileInfo) error
	// Relink, if set, is asked about each link within a folder. It returns the target that the link is
	// to have, or else the name within the root of what is to take the link's place.
	Relink func(top, name, target string) (newTarget, replacement string)
	// Amend, if set, may change the mode of a file, given how its content begins.
	Amend func(top, name string, mode fs.FileMode, head []byte) fs.FileMode

	Sources  map[Hash]Source
	Listings map[Hash][]byte
	count    int
}

// Source is a file that has been read.
type Source struct {
	Root *os.Root
	Name string
	Info fs.FileInfo
}

// Open opens it again.
func (s Source) Open() (*os.File, error) { return openWithin(s.Root, s.Name) }

func openWithin(root *os.Root, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not block
}

// Add reads a file, or a folder and all that it holds. If the name is a link, that one is followed.
// Nothing outside the root is read, and the root must stay open for as long as Sources is used.
func (s *Scan) Add(root *os.Root, name string) (Ref, error) {
	if s.Sources == nil {
		s.Sources = map[Hash]Source{}
	}
	s.count = 0
	return s.read(root, name, name, 0)
}

// AddPath is Add for a path that may lead anywhere. It returns the root that it has opened, for closing.
func (s *Scan) AddPath(name string) (Ref, io.Closer, error) {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return Ref{}, nil, err
	}
	dir, base := SplitPath(resolved)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Ref{}, nil, err
	}
	ref, err := s.Add(root, base)
	if err != nil {
		return Ref{}, nil, errors.Join(err, root.Close())
	}
	return ref, root, nil
}

// SplitPath gives the root and the name with which to Add a path that has no link in it.
func SplitPath(resolved string) (root, name string) {
	name = filepath.Base(resolved)
	if !filepath.IsLocal(name) { // such as ".." or "/"
		return resolved, "."
	}
	return filepath.Dir(resolved), name
}

// KeepListing notes the content of a folder.
func (s *Scan) KeepListing(listing []byte) error {
	if s.Listings == nil {
		s.Listings = map[Hash][]byte{}
	}
	s.Listings[BlobOf(listing).Hash] = listing
	return nil
}

// List implements Lister, for the folders that it has read.
func (s *Scan) List(folder Ref) ([]Entry, error) {
	return ParseListing(folder, s.Listings[folder.Hash])
}

func (s *Scan) read(root *os.Root, top, name string, depth int) (Ref, error) {
	f, err := openWithin(root, name)
	if err != nil {
		return Ref{}, err
	}
	return s.readOpen(f, root, top, name, depth)
}

// readChild opens a file from its folder, which saves finding that again from the root.
func (s *Scan) readChild(folder *os.File, root *os.Root, top, name string, depth int) (Ref, error) {
	fd, err := unix.Openat(int(folder.Fd()), path.Base(name), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return Ref{}, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return s.readOpen(os.NewFile(uintptr(fd), name), root, top, name, depth)
}

func (s *Scan) readOpen(f *os.File, root *os.Root, top, name string, depth int) (ref Ref, err error) {
	defer f.Close()
	info, err := f.Stat()
	if err == nil && s.Accept != nil {
		err = s.Accept(name, info)
	}
	switch {
	case err != nil:
		return Ref{}, err
	case info.Mode().IsRegular():
		return s.readFile(top, Source{root, name, info}, f)
	case !info.IsDir():
		return Ref{}, notStorable(name)
	case depth > MaxDepth:
		return Ref{}, errTooDeep
	}
	ref, err = s.readFolder(f, root, top, name, depth)
	if err != nil {
		return Ref{}, err
	}
	ref.Mode, ref.ModTime = info.Mode().Perm(), TimeOf(info)
	return ref, nil
}

// TimeOf is a file's ModTime, or the nearest that a Ref can hold, which is from 1678 to 2262.
func TimeOf(info fs.FileInfo) int64 {
	return int64(info.ModTime().Sub(time.Unix(0, 0))) // Sub stops at the limits
}

func notStorable(name string) error { return fmt.Errorf("%s is not a file, a folder or a link", name) }

func (s *Scan) readFolder(f *os.File, root *os.Root, top, name string, depth int) (Ref, error) {
	children, err := f.ReadDir(0)
	if err != nil {
		return Ref{}, err
	}
	s.count += len(children)
	if s.count > MaxEntries {
		return Ref{}, errTooMany
	}
	entries := make([]Entry, len(children))
	for i, child := range children {
		entries[i].Name = child.Name()
		childName := path.Join(name, child.Name())
		switch child.Type() {
		case fs.ModeSymlink:
			entries[i].Ref, err = s.readLink(root, top, childName, depth+1)
		case fs.ModeDir, 0:
			entries[i].Ref, err = s.readChild(f, root, top, childName, depth+1)
		default:
			err = notStorable(childName)
		}
		if err != nil {
			return Ref{}, err
		}
	}
	folder, listing, err := NewFolder(entries)
	if err != nil {
		return Ref{}, err
	}
	return folder, s.KeepListing(listing)
}

func (s *Scan) readLink(root *os.Root, top, name string, depth int) (Ref, error) {
	target, targetErr := root.Readlink(name)
	info, err := root.Lstat(name)
	if err := errors.Join(targetErr, err); err != nil {
		return Ref{}, err
	}
	replacement := ""
	if s.Relink != nil {
		target, replacement = s.Relink(top, name, target)
	}
	if replacement != "" {
		return s.read(root, replacement, replacement, depth)
	}
	return Ref{Kind: Link, ModTime: TimeOf(info), Target: target}, nil
}

func (s *Scan) readFile(top string, source Source, f *os.File) (Ref, error) {
	blob, err := Sum(f)
	if err != nil {
		return Ref{}, err
	}
	ref := Ref{Kind: File, Mode: source.Info.Mode().Perm(), ModTime: TimeOf(source.Info), Blob: blob}
	if s.Amend != nil {
		var head [4]byte
		n, _ := f.ReadAt(head[:], 0) // it may be shorter
		ref.Mode = s.Amend(top, source.Name, ref.Mode, slices.Clone(head[:n]))
	}
	if blob.Size > 0 {
		s.Sources[blob.Hash] = source
	}
	return ref, nil
}

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// Sum names all that a reader gives.
func Sum(r io.Reader) (Blob, error) {
	buffer := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, struct{ io.Reader }{r}, buffer[:]) // the wrapper makes it use the buffer
	if size == 0 {
		return Blob{}, err
	}
	return Blob{Hash(hash.Sum(nil)), size}, err
}
