package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Hold keeps content from being swept until a record names it. All content enters the store through one.
// It is safe for concurrent use, and making, adding to and releasing one never wait for the disk.
type Hold struct {
	store   *Store
	beganAt int64             // by AddedBytes
	refs    map[tree.Ref]bool // guarded by the lock of holds
}

type holds struct {
	mu       sync.Mutex
	all      map[*Hold]bool
	watching bool
	noted    []tree.Ref // while a Census is watching
}

// Hold returns one that holds some Refs, which need not be there yet. It must be released.
func (s *Store) Hold(refs ...tree.Ref) *Hold {
	h := &Hold{store: s, beganAt: s.AddedBytes(), refs: map[tree.Ref]bool{}}
	s.holds.mu.Lock()
	s.holds.all[h] = true
	s.holds.mu.Unlock()
	h.Add(refs...)
	return h
}

// Add holds more. Only what is found to be there afterwards is sure to stay.
func (h *Hold) Add(refs ...tree.Ref) {
	holds := &h.store.holds
	holds.mu.Lock()
	defer holds.mu.Unlock()
	for _, ref := range refs {
		if ref.Size > 0 {
			h.refs[ref] = true
		}
	}
	if holds.watching {
		holds.noted = append(holds.noted, refs...)
	}
}

// Release lets go of all that it holds. It may be called again.
func (h *Hold) Release() {
	h.store.holds.mu.Lock()
	defer h.store.holds.mu.Unlock()
	delete(h.store.holds.all, h)
}

// watch notes all that is held, now and until unwatch.
func (hs *holds) watch() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.watching = true
	for h := range hs.all {
		hs.noted = slices.AppendSeq(hs.noted, maps.Keys(h.refs))
	}
}

func (hs *holds) takeNoted() []tree.Ref {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	noted := hs.noted
	hs.noted = nil
	return noted
}

func (hs *holds) unwatch() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.watching, hs.noted = false, nil
}

// Put stores all that a reader gives. It is on the disk after the next Flush.
func (h *Hold) Put(content io.Reader) (tree.Blob, error) {
	return h.put(content, func(tree.Blob) error { return nil })
}

func (h *Hold) put(content io.Reader, accept func(tree.Blob) error) (tree.Blob, error) {
	s := h.store
	f, err := os.OpenFile(s.temporary(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return tree.Blob{}, err
	}
	b, err := tree.Sum(io.TeeReader(content, f))
	err = errors.Join(err, f.Close())
	if err == nil {
		err = accept(b)
	}
	if err != nil {
		return tree.Blob{}, errors.Join(err, os.Remove(f.Name()))
	}
	h.Add(tree.Ref{Kind: tree.File, Blob: b})
	return b, s.install(f.Name(), b)
}

// PutListing is Put for a folder's content, and writes nothing if that is there.
func (h *Hold) PutListing(listing []byte) error {
	b := tree.BlobOf(listing)
	h.Add(tree.Ref{Kind: tree.File, Blob: b})
	has, err := h.store.Has(b)
	if has || err != nil {
		return err
	}
	_, err = h.Put(bytes.NewReader(listing))
	return err
}

// ErrMismatch is the error for content that has come under another's name.
var ErrMismatch = errors.New("its content does not match its hash")

// PutAs is Put for content that must be a certain blob.
func (h *Hold) PutAs(want tree.Blob, content io.Reader) error {
	_, err := h.put(io.LimitReader(content, want.Size+1), func(got tree.Blob) error {
		if got != want {
			return fmt.Errorf("%s: %w", want.Hash, ErrMismatch)
		}
		return nil
	})
	return err
}

// install gives a temporary file, whose content is known, its name. It drops it if the store has that already.
func (s *Store) install(temporary string, b tree.Blob) error {
	has, err := s.Has(b)
	if has || err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := stampOf(s.find(b.Hash)); err == nil { // its twin has just come
		return os.Remove(temporary)
	}
	if err := os.Rename(temporary, s.home(b.Hash)); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	delete(s.lent, b.Hash)
	arrivedAt := s.added.Add(diskBytes(b.Size))
	if b.Size >= linkedBytes {
		s.arrivals[b.Hash] = arrivedAt
	}
	s.flusher.wrote(b.Hash)
	st, err := stampOf(s.home(b.Hash))
	if err == nil {
		s.noteChecked(st, b.Hash)
	}
	return err
}

// diskBytes is about what a file of some size takes on a disk.
func diskBytes(size int64) int64 {
	const blockBytes = 4096
	return (size + blockBytes - 1) / blockBytes * blockBytes
}
