// Package blob keeps content by its hash, for the gateway and the agent alike:
//
//	blobs/HASH   a file's bytes, or a folder's listing
//	views/KEY/   inputs laid out for an overlay, to which blobs are lent
//	incoming/    what is still being written
//
// No content is read before it has been checked against its hash, since the store was opened and since
// the file last changed. What fails the check is removed, and is then missing like any other.
package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Config sets up a Store.
type Config struct {
	Dir string // private; the store makes its folders within it
	// Volatile leaves out every flush, for a store that is thrown away.
	Volatile bool
	Log      *slog.Logger
}

// Store is safe for concurrent use.
type Store struct {
	Views *Views

	config   Config
	serial   atomic.Int64 // names temporary files
	added    atomic.Int64
	damaged  atomic.Int64
	checking singleflight.Group
	flusher  flusher
	partials partials
	holds    holds

	sweeping sync.Mutex // held from Census until its Close

	// mu is held while a blob is found, moved or removed, but never while one is read or written.
	mu       sync.Mutex
	lent     map[tree.Hash]loan
	arrivals map[tree.Hash]int64 // when each large blob came, by AddedBytes
	checked  map[stamp]tree.Hash
	touched  map[tree.Hash]bool // since the Census began; nil if there is none
}

// Open makes a store, or takes up the one that is there.
func Open(config Config) (*Store, error) {
	s := &Store{config: config, lent: map[tree.Hash]loan{}, checked: map[stamp]tree.Hash{}}
	s.arrivals = map[tree.Hash]int64{}
	s.holds.all = map[*Hold]bool{}
	s.Views = &Views{store: s, byKey: map[tree.Hash]*view{}}
	s.partials.open(s.incomingDir())
	for _, dir := range []string{s.blobsDir(), s.viewsDir(), s.incomingDir()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	s.flusher.named(config.Dir)
	return s, s.Views.findViews()
}

func (s *Store) blobsDir() string    { return filepath.Join(s.config.Dir, "blobs") }
func (s *Store) viewsDir() string    { return filepath.Join(s.config.Dir, "views") }
func (s *Store) incomingDir() string { return filepath.Join(s.config.Dir, "incoming") }

// home is where a blob is unless it has been lent.
func (s *Store) home(hash tree.Hash) string { return s.blobsDir() + "/" + hash.String() }

func (s *Store) temporary() string { return fmt.Sprintf("%s/%d", s.incomingDir(), s.serial.Add(1)) }

// AddedBytes counts all that has been stored since Open.
func (s *Store) AddedBytes() int64 { return s.added.Load() }

// Damaged counts the blobs that have failed their check since Open.
func (s *Store) Damaged() int64 { return s.damaged.Load() }

// find is locate for a blob that is being used, which keeps it from the sweep that is under way.
func (s *Store) find(hash tree.Hash) string {
	if s.touched != nil {
		s.touched[hash] = true
	}
	return s.locate(hash)
}

// locate returns where a blob should be. The caller holds mu.
func (s *Store) locate(hash tree.Hash) string {
	if l, isLent := s.lent[hash]; isLent {
		return l.path
	}
	return s.home(hash)
}

// ErrMissing is the error for content that the store never had, or that has been damaged.
// It is also fs.ErrNotExist.
var ErrMissing error = missingError{}

type missingError struct{}

func (missingError) Error() string { return "its content is missing or damaged" }
func (missingError) Unwrap() error { return fs.ErrNotExist }

// Open returns a blob for reading, once it has been checked. It is not for one of size 0.
func (s *Store) Open(b tree.Blob) (*os.File, error) {
	f, err := s.openUnchecked(b.Hash, s.find)
	if err != nil {
		return nil, err
	}
	if err := s.check(f, b); err != nil {
		_ = f.Close() // it was only read
		return nil, err
	}
	return f, nil
}

// openUnchecked opens a blob at the path that find or locate gives.
func (s *Store) openUnchecked(hash tree.Hash, path func(tree.Hash) string) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := openQuietly(path(hash))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	}
	return f, err
}

// WriteTo writes a blob's bytes.
func (s *Store) WriteTo(w io.Writer, b tree.Blob) error {
	if b.Size == 0 {
		return nil
	}
	f, err := s.Open(b)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.CopyN(w, f, b.Size)
	return err
}

// Has reports whether a blob is there and sound.
func (s *Store) Has(b tree.Blob) (bool, error) {
	if b.Size == 0 || s.isChecked(b) {
		return true, nil
	}
	f, err := s.Open(b)
	if errors.Is(err, ErrMissing) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, f.Close()
}

// SeemsToHave reports whether all the blobs of a Ref are there. It reads only listings.
func (s *Store) SeemsToHave(ref tree.Ref) bool {
	return tree.Walk(s, tree.Entry{Ref: ref}, func(e tree.Entry) (err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if e.Ref.Size > 0 {
			_, err = stampOf(s.find(e.Ref.Hash))
		}
		return err
	}) == nil
}

// List implements tree.Lister.
func (s *Store) List(folder tree.Ref) ([]tree.Entry, error) {
	if folder.Size == 0 {
		return tree.ParseListing(folder, nil)
	}
	listing, err := readListing(folder, s.Open)
	if err != nil {
		return nil, err
	}
	return tree.ParseListing(folder, listing)
}

// readListing reads a byte more than there should be, so that one which has not been checked can be.
func readListing(folder tree.Ref, open func(tree.Blob) (*os.File, error)) ([]byte, error) {
	f, err := open(folder.Blob)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	listing := bytes.NewBuffer(make([]byte, 0, min(folder.Size, 1<<20)+bytes.MinRead))
	_, err = listing.ReadFrom(io.LimitReader(f, folder.Size+1))
	return listing.Bytes(), err
}

// Missing lists up to so many of the blobs that a Ref needs, and that are not there or not sound. What lies
// within a folder whose listing is missing shows only once that has come. With none, the Ref is whole.
func (s *Store) Missing(ref tree.Ref, most int) (missing []tree.Blob, err error) {
	listed := map[tree.Hash]bool{}
	err = tree.Walk(s, tree.Entry{Ref: ref}, func(e tree.Entry) error {
		has, err := s.Has(e.Ref.Blob)
		if has || err != nil {
			return err
		}
		if !listed[e.Ref.Hash] {
			listed[e.Ref.Hash] = true
			missing = append(missing, e.Ref.Blob)
		}
		if len(missing) == most {
			return fs.SkipAll
		}
		return fs.SkipDir
	})
	if errors.Is(err, fs.SkipAll) {
		err = nil
	}
	return missing, err
}

// Verify returns ErrMissing unless a Ref is whole.
func (s *Store) Verify(ref tree.Ref) error {
	missing, err := s.Missing(ref, 1)
	if len(missing) > 0 {
		return ErrMissing
	}
	return err
}
