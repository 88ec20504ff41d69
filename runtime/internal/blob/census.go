package blob

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Census counts the uses of each blob, so that content which is shared counts once, and what nothing
// uses can be swept. Begin it before reading the records that name Refs: whatever is held then, or is
// stored or used later, is safe from its sweep. It is not safe for concurrent use.
type Census struct {
	store *Store
	uses  map[use]int32
	bytes int64
	// entered has the folders whose content is counted. The others that are in use are unreadable, or still arriving.
	entered      map[tree.Hash]bool
	unreadable   map[tree.Hash]tree.Ref
	countingHeld bool
	err          error // why the count may be too low
}

// use tells a folder from a file that has the same bytes as its listing.
type use struct {
	hash     tree.Hash
	isFolder bool
}

// Census begins one with nothing counted, once any other has been closed.
func (s *Store) Census() *Census {
	s.sweeping.Lock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touched = map[tree.Hash]bool{}
	s.holds.watch()
	return &Census{store: s, uses: map[use]int32{}, entered: map[tree.Hash]bool{}, unreadable: map[tree.Hash]tree.Ref{}}
}

// Close ends it.
func (c *Census) Close() {
	c.store.mu.Lock()
	c.store.touched = nil
	c.store.mu.Unlock()
	c.store.holds.unwatch()
	c.store.sweeping.Unlock()
}

// Bytes is about what all that is counted takes on the disk.
func (c *Census) Bytes() int64 { return c.bytes }

// Size is the number of blobs that it has met.
func (c *Census) Size() int { return len(c.uses) }

// Add counts a use of each Ref, and returns the bytes that nothing else had used.
func (c *Census) Add(refs ...tree.Ref) (bytes int64) { return c.count(refs, 1) }

// Remove undoes an Add, and returns the bytes that nothing uses any more.
func (c *Census) Remove(refs ...tree.Ref) (bytes int64) { return -c.count(refs, -1) }

// AddHeld is Add for all that has been held since the census began. Some of that may still be arriving.
func (c *Census) AddHeld() (bytes int64) {
	c.countingHeld = true
	defer func() { c.countingHeld = false }()
	return c.Add(c.store.holds.takeNoted()...)
}

func (c *Census) count(refs []tree.Ref, by int32) (change int64) {
	before := c.bytes
	for _, ref := range refs {
		c.countOne(ref, by)
	}
	return c.bytes - before
}

func (c *Census) countOne(ref tree.Ref, by int32) {
	key := use{ref.Hash, ref.Kind == tree.Folder}
	was := c.uses[key]
	if ref.Size == 0 || was+by < 0 {
		return
	}
	c.uses[key] = was + by
	isUsed := was+by > 0
	if isUsed != (was > 0) {
		c.bytes += int64(by) * diskBytes(ref.Size)
	}
	if ref.Kind == tree.Folder && isUsed != c.entered[ref.Hash] && isUsed == (by > 0) {
		c.countWithin(ref, by)
	}
}

// countWithin counts what a folder holds, or undoes that. A failure to undo it only keeps too much.
func (c *Census) countWithin(folder tree.Ref, by int32) {
	entries, err := c.list(folder)
	c.entered[folder.Hash] = by > 0 && err == nil
	switch {
	case err == nil:
		delete(c.unreadable, folder.Hash)
	case by < 0:
	case !errors.Is(err, ErrMissing):
		c.err = fmt.Errorf("reading the listing of a stored folder: %w", err)
	case !c.countingHeld:
		c.unreadable[folder.Hash] = folder
	}
	for _, e := range entries {
		c.countOne(e.Ref, by)
	}
}

// list is the store's List, but neither counts as a use nor removes a listing that is damaged. For that it returns ErrMissing.
func (c *Census) list(folder tree.Ref) ([]tree.Entry, error) {
	listing, err := readListing(folder, func(b tree.Blob) (*os.File, error) { return c.store.openUnchecked(b.Hash, c.store.locate) })
	if err != nil && !errors.Is(err, syscall.EIO) { // which is a bad sector
		return nil, err
	}
	if tree.BlobOf(listing) != folder.Blob {
		return nil, ErrMissing
	}
	entries, err := tree.ParseListing(folder, listing)
	if err != nil {
		return nil, ErrMissing
	}
	return entries, nil
}

// Unreadable lists the folders that have been counted without what they hold, as their listings are damaged.
// A sweep would take their files, though those may be sound.
func (c *Census) Unreadable() []tree.Ref {
	return slices.DeleteFunc(slices.Collect(maps.Values(c.unreadable)), func(folder tree.Ref) bool { return c.uses[use{folder.Hash, true}] == 0 })
}

// isWanted is called with mu held.
func (c *Census) isWanted(hash tree.Hash) bool {
	return c.uses[use{hash, false}] > 0 || c.uses[use{hash, true}] > 0 || c.store.touched[hash]
}

// Sweep removes every blob that is neither counted nor held, and returns their bytes. It removes nothing
// if a listing could not be read for any reason but damage.
func (c *Census) Sweep() (bytes int64, err error) { return c.sweep(anyBlob, os.Remove) }

func anyBlob(string) bool { return true }

// SetAside is Sweep, but moves the blobs to a folder on the same file system.
func (c *Census) SetAside(dir string) (bytes int64, err error) { return c.sweep(anyBlob, moveTo(dir)) }

// SetAsideWithin is SetAside for only the blobs that may lie within some unreadable folders.
func (c *Census) SetAsideWithin(folders []tree.Ref, dir string) (bytes int64, err error) {
	var mostBytes int64
	mayNest := false
	for _, folder := range folders {
		mostBytes, mayNest = max(mostBytes, folder.BytesWithin), mayNest || folder.Within > 1
	}
	return c.sweep(func(path string) bool {
		info, err := os.Lstat(path)
		// BytesWithin does not count the listings of inner folders, which have the names of their files.
		return err != nil || info.Size() <= mostBytes || mayNest && mayBeListing(path)
	}, moveTo(dir))
}

func mayBeListing(path string) bool {
	f, err := openQuietly(path)
	if err != nil {
		return true
	}
	defer f.Close()
	firstLine, err := bufio.NewReaderSize(f, 64).ReadSlice('\n')
	if err == nil {
		_, err = tree.Parse(firstLine)
	}
	return err == nil
}

func moveTo(dir string) func(path string) error {
	return func(path string) error {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return os.Rename(path, filepath.Join(dir, filepath.Base(path)))
	}
}

func (c *Census) sweep(matches func(path string) bool, remove func(path string) error) (bytes int64, err error) {
	c.AddHeld()
	if c.err != nil {
		return 0, c.err
	}
	c.store.partials.dropUnless(func(hash tree.Hash) bool {
		c.store.mu.Lock()
		defer c.store.mu.Unlock()
		return c.isWanted(hash)
	})
	if err := c.store.Views.dissolveAll(c.isStale); err != nil {
		return 0, err
	}
	dir, err := os.Open(c.store.blobsDir())
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return bytes, nil
		}
		for _, name := range names {
			if !matches(filepath.Join(dir.Name(), name)) {
				continue
			}
			freed, removeErr := c.sweepOne(name, remove)
			bytes, err = bytes+freed, errors.Join(err, removeErr)
		}
		if err != nil {
			return bytes, err
		}
	}
}

func (c *Census) sweepOne(name string, remove func(path string) error) (bytes int64, err error) {
	s := c.store
	hash, err := tree.ParseHash(name)
	if err != nil {
		return 0, nil //nolint:nilerr // it is not Verge's
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.isWanted(hash) {
		return 0, nil
	}
	st, err := stampOf(s.home(hash))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	delete(s.checked, st)
	delete(s.arrivals, hash)
	return diskBytes(st.size), errors.Join(err, remove(s.home(hash)))
}

// isStale reports whether a view shows anything that is to be swept.
func (c *Census) isStale(v *view) bool {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	return slices.ContainsFunc(v.entries, func(e tree.Entry) bool { return e.Ref.Size > 0 && !c.isWanted(e.Ref.Hash) })
}
