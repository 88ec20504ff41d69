package faultsim

import (
	"encoding/binary"
	"io/fs"
	"maps"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// contents is the truth about all that has been written. A blob has a hash and a size, but no bytes.
type contents struct {
	writers  map[tree.Ref]*execution // nil for a workflow's own
	listings map[tree.Hash][]tree.Ref
	rotted   map[tree.Hash]bool // on the gateway
	count    int64
}

func newContents() *contents {
	return &contents{writers: map[tree.Ref]*execution{}, listings: map[tree.Hash][]tree.Ref{}, rotted: map[tree.Hash]bool{}}
}

func (c *contents) newFile(bytes int64) tree.Ref {
	c.count++
	ref := tree.Ref{Kind: tree.File, ModTime: c.count}
	if bytes > 0 {
		ref.Size = bytes
		binary.BigEndian.PutUint64(ref.Hash[:], uint64(c.count))
	}
	return ref
}

func (c *contents) newFolder(within ...tree.Ref) tree.Ref {
	folder := c.newFile(200)
	folder.Kind = tree.Folder
	for _, ref := range within {
		folder.Within += ref.Count()
		folder.BytesWithin += ref.Bytes()
	}
	c.listings[folder.Hash] = within
	return folder
}

// newContent returns a file or, sometimes, nested folders that share a file with all others.
func (w *world) newContent(bytes int64, by *execution) (ref tree.Ref) {
	c := w.contents
	if w.chance(0.25) {
		common := tree.Ref{Kind: tree.File, Blob: tree.Blob{Hash: tree.Hash{0xff}, Size: 1000}}
		ref = c.newFolder(c.newFile(bytes/2), c.newFolder(c.newFile(bytes/2), common))
	} else {
		ref = c.newFile(bytes)
	}
	c.writers[ref] = by
	return ref
}

// walk visits the blobs of a Ref, and those within it for as long as visit returns true.
func (c *contents) walk(ref tree.Ref, visit func(tree.Blob) bool) {
	if ref.Size == 0 || !visit(ref.Blob) {
		return
	}
	for _, within := range c.listings[ref.Hash] {
		c.walk(within, visit)
	}
}

func (c *contents) hasRotted(ref tree.Ref) (rotted bool) {
	c.walk(ref, func(b tree.Blob) bool {
		rotted = rotted || c.rotted[b.Hash]
		return true
	})
	return rotted
}

// blobStore stands for package blob. As that never gives out a damaged blob, one that rots is simply gone.
type blobStore struct {
	*contents
	has       map[tree.Hash]bool
	order     []tree.Hash // in which they came
	unflushed []tree.Hash
	losses    int                           // times that something has gone from it
	partials  map[tree.Blob]map[int64]int64 // the pieces' sizes, by offset
}

func newBlobStore(c *contents) *blobStore {
	return &blobStore{contents: c, has: map[tree.Hash]bool{}, partials: map[tree.Blob]map[int64]int64{}}
}

func (s *blobStore) add(b tree.Blob) bool {
	s.has[b.Hash] = true
	s.order = append(s.order, b.Hash)
	s.unflushed = append(s.unflushed, b.Hash)
	return true
}

func (s *blobStore) put(ref tree.Ref) {
	s.walk(ref, s.add)
	s.flush()
}

func (s *blobStore) flush() { s.unflushed = nil }

// restart keeps the unbroken starts of blobs. A loss of power tears those, and all else that has not been flushed.
func (s *blobStore) restart(losesPower bool) {
	s.losses++
	for b := range s.partials {
		s.partials[b] = map[int64]int64{0: s.gaps(b)[0].Offset}
	}
	if losesPower {
		clear(s.partials)
		for _, hash := range s.unflushed {
			delete(s.has, hash)
		}
	}
}

// rot damages one of the latest blobs, as those are the ones that are still needed.
func (s *blobStore) rot(w *world) (hash tree.Hash) {
	if len(s.order) > 0 {
		s.losses++
		hash = pick(w, s.order[max(len(s.order)-6, 0):]...)
		delete(s.has, hash)
	}
	return hash
}

func (s *blobStore) missing(ref tree.Ref) (wanted []tree.Blob) {
	s.walk(ref, func(b tree.Blob) bool {
		if !s.has[b.Hash] && !slices.Contains(wanted, b) {
			wanted = append(wanted, b)
		}
		return s.has[b.Hash]
	})
	return wanted
}

func (s *blobStore) wanted(ref tree.Ref) (wanted []blob.Piece) {
	for _, b := range s.missing(ref) {
		wanted = append(wanted, s.gaps(b)...)
	}
	return wanted
}

// lackedBytes sees into folders whose listings are missing too.
func (s *blobStore) lackedBytes(ref tree.Ref) (bytes int64) {
	s.walk(ref, func(b tree.Blob) bool {
		if !s.has[b.Hash] {
			bytes += blob.BytesOf(s.gaps(b))
		}
		return true
	})
	return bytes
}

func (s *blobStore) gaps(b tree.Blob) (gaps []blob.Piece) {
	got, next := s.partials[b], int64(0)
	for _, offset := range append(slices.Sorted(maps.Keys(got)), b.Size) {
		if offset > next {
			gaps = append(gaps, blob.Piece{Blob: b, Offset: next, Bytes: offset - next})
		}
		next = max(next, offset+got[offset])
	}
	return gaps
}

func (s *blobStore) isWhole(ref tree.Ref) bool { return !ref.IsZero() && s.missing(ref) == nil }

func (s *blobStore) missingInputs(inputs []tree.Entry) (places []int) {
	for i, in := range inputs {
		if !s.isWhole(in.Ref) {
			places = append(places, i)
		}
	}
	return places
}

func (s *blobStore) read(pieces []blob.Piece) error {
	if _, err := blob.PartBytes(pieces); err != nil {
		panic(err)
	}
	if slices.ContainsFunc(pieces, func(p blob.Piece) bool { return !s.has[p.Hash] }) {
		return fs.ErrNotExist
	}
	return nil
}

// write is wire.Receive's Store.
func (s *blobStore) write(part *wire.Receive) (complete bool) {
	for _, p := range part.Pieces {
		if !s.has[p.Hash] && s.completes(p) {
			delete(s.partials, p.Blob)
			s.add(p.Blob)
		}
	}
	return part.Content.Ref.Kind == tree.File && s.isWhole(part.Content.Ref)
}

func (s *blobStore) completes(p blob.Piece) bool {
	if s.partials[p.Blob] == nil {
		s.partials[p.Blob] = map[int64]int64{}
	}
	got := s.partials[p.Blob]
	got[p.Offset] = max(got[p.Offset], p.Bytes)
	return s.gaps(p.Blob) == nil
}
