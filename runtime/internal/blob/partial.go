package blob

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// partials are the blobs of which some pieces have come.
type partials struct {
	dir string

	mu     sync.Mutex
	byBlob map[tree.Blob]*partial
}

// partial is a file whose name says how long its unbroken start is, so that this outlasts a crash. Nothing
// is flushed: what a power cut tears fails its check.
type partial struct {
	tree.Blob
	dir   string
	users int // guarded by the lock of partials

	mu     sync.Mutex
	exists bool
	whole  int64           // the length of the unbroken start
	named  int64           // that length, as its name has it
	beyond map[int64]int64 // the sizes of later pieces, by offset
	hash   hash.Hash
	hashed int64
}

const partialName = "part1-%64s-%d-%d"

func (in *partial) path() string {
	return filepath.Join(in.dir, fmt.Sprintf(partialName, in.Hash, in.Size, in.named))
}

// open takes up the partials in a folder, and removes all else.
func (ps *partials) open(dir string) {
	ps.dir, ps.byBlob = dir, map[tree.Blob]*partial{}
	entries, err := os.ReadDir(dir)
	if err != nil {
		durable.RemoveAll(dir)
		return
	}
	for _, e := range entries {
		in, path := &partial{dir: dir, exists: true}, filepath.Join(dir, e.Name())
		var hexHash string
		_, _ = fmt.Sscanf(e.Name(), partialName, &hexHash, &in.Size, &in.named) // a wrong name does not read back
		in.Hash, _ = tree.ParseHash(hexHash)
		in.whole = in.named
		st, err := stampOf(path)
		if err == nil && in.path() == path && in.whole > 0 && in.whole < in.Size && in.whole <= st.size && ps.byBlob[in.Blob] == nil {
			ps.byBlob[in.Blob] = in
		} else {
			durable.RemoveAll(path)
		}
	}
}

// begin gives one user at a time a blob's partial.
func (ps *partials) begin(b tree.Blob) *partial {
	ps.mu.Lock()
	if ps.byBlob[b] == nil {
		ps.byBlob[b] = &partial{Blob: b, dir: ps.dir}
	}
	in := ps.byBlob[b]
	in.users++
	ps.mu.Unlock()
	in.mu.Lock()
	return in
}

func (ps *partials) end(in *partial) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	in.users--
	if in.users == 0 && !in.exists {
		delete(ps.byBlob, in.Blob)
	}
	in.mu.Unlock()
}

func (ps *partials) dropUnless(isWanted func(tree.Hash) bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for b, in := range ps.byBlob {
		if in.users == 0 && !isWanted(b.Hash) {
			in.drop()
			delete(ps.byBlob, b)
		}
	}
}

// gaps lists what is yet to come of a blob.
func (ps *partials) gaps(b tree.Blob) (gaps []Piece) {
	in := ps.begin(b)
	defer ps.end(in)
	next := in.whole
	for _, offset := range slices.Sorted(maps.Keys(in.beyond)) {
		if offset > next {
			gaps = append(gaps, Piece{b, next, offset - next})
		}
		next = max(next, offset+in.beyond[offset])
	}
	if next < b.Size {
		gaps = append(gaps, Piece{b, next, b.Size - next})
	}
	return gaps
}

// write allows for pieces that overlap, as those of two routes do. It never changes what has been hashed.
func (in *partial) write(offset int64, data []byte) error {
	known := min(max(in.whole-offset, 0), int64(len(data)))
	offset, data = offset+known, data[known:]
	if len(data) == 0 {
		return nil
	}
	flags := os.O_RDWR
	if !in.exists {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	f, err := os.OpenFile(in.path(), flags, 0o600)
	if err != nil {
		in.drop()
		return err
	}
	in.exists = true
	err = errors.Join(in.writeTo(f, offset, data), f.Close())
	if err != nil {
		in.drop()
	}
	return err
}

// writeTo reads back only what came out of order, or before a restart.
func (in *partial) writeTo(f *os.File, offset int64, data []byte) error {
	if in.hash == nil {
		in.hash = sha256.New()
	}
	var hashing sync.WaitGroup
	if offset == in.hashed {
		in.hashed += int64(len(data))
		const worthAThread = 256 << 10
		if len(data) < worthAThread {
			in.hash.Write(data)
		} else {
			hashing.Go(func() { in.hash.Write(data) })
		}
	}
	_, err := f.WriteAt(data, offset)
	hashing.Wait()
	if err == nil {
		err = in.note(offset, int64(len(data)))
	}
	if err != nil || in.hashed == in.whole {
		return err
	}
	_, err = io.Copy(in.hash, io.NewSectionReader(f, in.hashed, in.whole-in.hashed))
	in.hashed = in.whole
	return err
}

func (in *partial) note(offset, bytes int64) error {
	if offset > in.whole {
		if in.beyond == nil {
			in.beyond = map[int64]int64{}
		}
		in.beyond[offset] = max(in.beyond[offset], bytes)
		return nil
	}
	oldPath, oldNamed := in.path(), in.named
	in.whole = offset + bytes
	for _, later := range slices.Sorted(maps.Keys(in.beyond)) {
		if later <= in.whole {
			in.whole = max(in.whole, later+in.beyond[later])
			delete(in.beyond, later)
		}
	}
	if in.whole == in.Size { // it is about to be given its real name
		return nil
	}
	in.named = in.whole
	err := os.Rename(oldPath, in.path())
	if err != nil {
		in.named = oldNamed
	}
	return err
}

func (in *partial) matches() bool { return tree.Hash(in.hash.Sum(nil)) == in.Hash }

func (in *partial) drop() {
	if in.exists {
		_ = os.Remove(in.path()) // it has gone if it was installed
	}
	in.exists, in.beyond = false, nil
	in.whole, in.named = 0, 0
	in.hash, in.hashed = nil, 0
}
