package blob

import (
	"errors"
	"os"
	"sync"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Blobs cross the network a part at a time, in bounded memory, and go on after a break. A part is a run
// of pieces, so many small blobs go together and a large one is split.

// MaxPartBytes is the size of the largest part.
const MaxPartBytes = 2 << 20

// Piece is some of a blob's bytes.
type Piece struct {
	tree.Blob `json:",inline"`
	Offset    int64 `json:"offset,omitzero"`
	Bytes     int64 `json:"bytes"`
}

// Cut returns the pieces within a range of some blobs that are laid end to end.
func Cut(blobs []tree.Blob, offset, bytes int64) (pieces []Piece) {
	for _, b := range blobs {
		if offset < b.Size && bytes > 0 {
			taken := min(b.Size-offset, bytes)
			pieces = append(pieces, Piece{b, offset, taken})
			bytes -= taken
		}
		offset = max(offset-b.Size, 0)
	}
	return pieces
}

// ErrBadPart is the error for pieces that lie outside their blobs, or do not add up to a part.
var ErrBadPart = errors.New("the pieces do not make up a part")

// PartBytes is the size of a part.
func PartBytes(pieces []Piece) (bytes int64, err error) {
	for _, p := range pieces {
		if p.Offset < 0 || p.Bytes <= 0 || p.Offset > p.Size || p.Bytes > p.Size-p.Offset || p.Bytes > MaxPartBytes-bytes {
			return 0, ErrBadPart
		}
		bytes += p.Bytes
	}
	return bytes, nil
}

// ReadPart returns the bytes of some pieces.
func (s *Store) ReadPart(pieces []Piece) ([]byte, error) {
	size, err := PartBytes(pieces)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	rest := data
	for _, p := range pieces {
		f, err := s.Open(p.Blob)
		if err != nil {
			return nil, err
		}
		_, err = f.ReadAt(rest[:p.Bytes], p.Offset)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
		rest = rest[p.Bytes:]
	}
	return data, nil
}

// WritePart stores some pieces, which may come in any order and more than once. A blob is checked, and
// is there, once it is whole. One that fails that check is dropped, with ErrMismatch. The caller must
// hold the Ref that they belong to.
func (s *Store) WritePart(pieces []Piece, data []byte) error {
	size, err := PartBytes(pieces)
	if err != nil || size != int64(len(data)) {
		return ErrBadPart
	}
	for _, p := range pieces {
		if err := s.writePiece(p, data[:p.Bytes]); err != nil {
			return err
		}
		data = data[p.Bytes:]
	}
	return nil
}

func (s *Store) writePiece(p Piece, data []byte) error {
	in := s.partials.begin(p.Blob, s.temporary)
	defer s.partials.end(in)
	has, err := s.Has(p.Blob)
	if has || err != nil {
		in.drop()
		return err
	}
	if err := in.write(p.Offset, data); err != nil || !in.isWhole() {
		return err
	}
	defer in.drop()
	got, err := in.sum(data)
	if err != nil {
		return err
	}
	if got != p.Blob {
		return ErrMismatch
	}
	return s.install(in.path, p.Blob)
}

// ArrivingBytes is the room that some blobs already take, though they are not whole.
func (s *Store) ArrivingBytes(blobs []tree.Blob) (bytes int64) {
	s.partials.mu.Lock()
	defer s.partials.mu.Unlock()
	for _, b := range blobs {
		if in := s.partials.byBlob[b]; in != nil {
			st, _ := stampOf(in.path) // nothing may have been written yet
			bytes += st.size
		}
	}
	return bytes
}

// partials are the blobs of which some pieces have come.
type partials struct {
	mu     sync.Mutex
	byBlob map[tree.Blob]*partial
}

type partial struct {
	tree.Blob
	path    string
	writers int // guarded by the lock of partials

	mu    sync.Mutex
	got   map[int64]int64 // sizes, by offset
	whole int64           // the length of the unbroken start
}

// begin gives one writer at a time a blob's partial.
func (ps *partials) begin(b tree.Blob, newPath func() string) *partial {
	ps.mu.Lock()
	if ps.byBlob == nil {
		ps.byBlob = map[tree.Blob]*partial{}
	}
	if ps.byBlob[b] == nil {
		ps.byBlob[b] = &partial{Blob: b, path: newPath()}
	}
	in := ps.byBlob[b]
	in.writers++
	ps.mu.Unlock()
	in.mu.Lock()
	return in
}

func (ps *partials) end(in *partial) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	in.writers--
	if in.writers == 0 && in.got == nil {
		delete(ps.byBlob, in.Blob)
	}
	in.mu.Unlock()
}

func (ps *partials) dropUnless(isWanted func(tree.Hash) bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for b, in := range ps.byBlob {
		if in.writers == 0 && !isWanted(b.Hash) {
			in.drop()
			delete(ps.byBlob, b)
		}
	}
}

func (in *partial) write(offset int64, data []byte) error {
	if in.got == nil {
		in.got = map[int64]int64{}
	}
	f, err := os.OpenFile(in.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		_, err = f.WriteAt(data, offset)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		in.drop()
		return err
	}
	in.got[offset] = max(in.got[offset], int64(len(data)))
	return nil
}

// isWhole allows for pieces that overlap, as those of two routes do.
func (in *partial) isWhole() bool {
	for joined := true; joined; {
		joined = false
		for offset, bytes := range in.got {
			if offset <= in.whole {
				in.whole, joined = max(in.whole, offset+bytes), true
				delete(in.got, offset)
			}
		}
	}
	return in.whole == in.Size
}

// sum need not read the file if the last piece was all of it.
func (in *partial) sum(last []byte) (tree.Blob, error) {
	if int64(len(last)) == in.Size {
		return tree.BlobOf(last), nil
	}
	f, err := os.Open(in.path)
	if err != nil {
		return tree.Blob{}, err
	}
	defer f.Close()
	return tree.Sum(f)
}

func (in *partial) drop() {
	if in.got != nil {
		_ = os.Remove(in.path) // it has gone if it was installed
	}
	in.got, in.whole = nil, 0
}
