package blob

import (
	"errors"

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

// Whole is the piece that is all of a blob.
func Whole(b tree.Blob) Piece { return Piece{b, 0, b.Size} }

// IsValid reports whether it has some bytes, and lies within its blob.
func (p Piece) IsValid() bool {
	return p.Offset >= 0 && p.Bytes > 0 && p.Offset <= p.Size && p.Bytes <= p.Size-p.Offset
}

// BytesOf sums the sizes of some pieces.
func BytesOf(pieces []Piece) (bytes int64) {
	for _, p := range pieces {
		bytes += p.Bytes
	}
	return bytes
}

// Cut returns what lies within a range of some pieces that are laid end to end.
func Cut(all []Piece, offset, bytes int64) (pieces []Piece) {
	for _, p := range all {
		if offset < p.Bytes && bytes > 0 {
			taken := min(p.Bytes-offset, bytes)
			pieces = append(pieces, Piece{p.Blob, p.Offset + offset, taken})
			bytes -= taken
		}
		offset = max(offset-p.Bytes, 0)
	}
	return pieces
}

// Wanted is Missing, less the pieces that have come already.
func (s *Store) Wanted(ref tree.Ref, most int) (wanted []Piece, err error) {
	missing, err := s.Missing(ref, most)
	for _, b := range missing {
		wanted = append(wanted, s.partials.gaps(b)...)
	}
	return wanted[:min(len(wanted), most)], err
}

// ErrBadPart is the error for pieces that lie outside their blobs, or do not add up to a part.
var ErrBadPart = errors.New("the pieces do not make up a part")

// PartBytes is the size of a part.
func PartBytes(pieces []Piece) (bytes int64, err error) {
	for _, p := range pieces {
		if !p.IsValid() || p.Bytes > MaxPartBytes-bytes {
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
	in := s.partials.begin(p.Blob)
	defer s.partials.end(in)
	has, err := s.Has(p.Blob)
	if has || err != nil {
		in.drop()
		return err
	}
	if err := in.write(p.Offset, data); err != nil || in.whole < in.Size {
		return err
	}
	defer in.drop()
	if !in.matches() {
		return ErrMismatch
	}
	return s.install(in.path(), p.Blob)
}
